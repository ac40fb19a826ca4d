#include "wire/address.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rules/text.h"

ad_status socket_address(const char *path, struct sockaddr_un *out, ad_error *err) {
    const size_t length = strlen(path);
    if (length == 0) return fail(err, AD_INVALID_ARGUMENT, "the socket path is empty.");
    if (length >= sizeof out->sun_path)
        return fail(
            err, AD_LIMIT_EXCEEDED,
            "the socket path %s is too long: it has %zu bytes, and the system's limit is %zu.",
            name_text(path, length).text, length, sizeof out->sun_path - 1);
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(out->sun_path, path, length + 1);
    return AD_OK;
}

const char *socket_from_environment(void) {
    const char *chosen = secure_getenv("ARRAYD_SOCKET");
    return chosen && *chosen ? chosen : NULL;
}

static ad_status address_in(const char *directory, const char *gpu, struct sockaddr_un *out,
                            ad_error *err) {
    const size_t digits = strspn(gpu, "0123456789");
    if (digits == 0 || digits > 4 || gpu[digits])
        return fail(err, AD_INVALID_ARGUMENT, "ARRAYD_GPU is %s, which is not a GPU's number.",
                    name_text(gpu, strlen(gpu)).text);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gpu%ld.sock", directory, strtol(gpu, NULL, 10));
    return socket_address(path, out, err);
}

ad_status system_socket_address(const char *gpu, struct sockaddr_un *out, ad_error *err) {
    return address_in("/run/arrayd", gpu, out, err);
}

ad_status user_socket_address(const char *gpu, struct sockaddr_un *out, ad_error *err) {
    const char *runtime = secure_getenv("XDG_RUNTIME_DIR");
    char directory[PATH_MAX];
    struct stat about;
    /* su passes the variable on, still naming the first user's directory. */
    if (runtime && runtime[0] == '/' && stat(runtime, &about) == 0 && about.st_uid == geteuid())
        snprintf(directory, sizeof directory, "%s/arrayd", runtime);
    else
        snprintf(directory, sizeof directory, "/tmp/arrayd-%u", geteuid());
    return address_in(directory, gpu, out, err);
}

ad_status find_daemon(const char *socket, const char *gpu, struct sockaddr_un *address,
                      const char **own_gpu, ad_error *err) {
    if (!socket && !gpu) socket = socket_from_environment();
    if (socket) return socket_address(socket, address, err);
    if (!gpu) gpu = secure_getenv("ARRAYD_GPU");
    if (!gpu || !*gpu) gpu = "0";
    TRY(system_socket_address(gpu, address, err));
    if (access(address->sun_path, F_OK) == 0 || errno != ENOENT || getauxval(AT_SECURE))
        return AD_OK;
    *own_gpu = gpu;
    return user_socket_address(gpu, address, err);
}
