#include "wire/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

ad_status default_socket_address(const char *gpu, struct sockaddr_un *out, ad_error *err) {
    const char *chosen = secure_getenv("ARRAYD_SOCKET");
    if (chosen && *chosen) return socket_address(chosen, out, err);
    const size_t digits = strspn(gpu, "0123456789");
    if (digits == 0 || digits > 4 || gpu[digits])
        return fail(err, AD_INVALID_ARGUMENT, "ARRAYD_GPU is %s, which is not a GPU's number.",
                    name_text(gpu, strlen(gpu)).text);
    char path[sizeof out->sun_path];
    snprintf(path, sizeof path, "/run/arrayd/gpu%s.sock", gpu);
    return socket_address(path, out, err);
}
