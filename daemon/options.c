#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <syslog.h>
#include <unistd.h>
#include <uv.h>

#include "backend.h"
#include "settings.h"

#define SYSTEM_CONFIG "/etc/arrayd/arrayd.conf"
#define PER_USER_IDLE_SECONDS 60

/* A setting's flag is FLAG_SETTING plus its row. */
enum { FLAG_CHECK = 256, FLAG_HELP, FLAG_VERSION, FLAG_SETTING };

#define bad_usage(err, ...) fail_hint(err, AD_INVALID_ARGUMENT, "See 'arrayd --help'.", __VA_ARGS__)

static void print_usage(void) {
    puts("Usage: arrayd [OPTION]...\n"
         "Own one GPU, and serve arrays on it to many processes over a Unix socket.\n");
    const char *section = NULL;
    for (const setting *s = setting_table; s < setting_table + setting_count; s++) {
        if (s->section && (!section || strcmp(section, s->section) != 0))
            printf("\nAlso in the file, under [%s]:\n", section = s->section);
        char form[40];
        snprintf(form, sizeof form, "--%s %s", s->flag, s->kind ? s->kind->placeholder : "PATH");
        printf("  %-27s%s%s%s\n", form, s->key ? s->key : "", s->key ? ": " : "", s->help);
    }
    puts(
        "\n  --check                    read the flags and the file, and exit\n"
        "  --help, --version\n\n"
        "Flags override the file, and SIGHUP reads it again. Limits bound all users together, and\n"
        "quotas each Unix user; a section [user NAME] gives one user other quotas. SIZE is bytes,\n"
        "or a number with K, M, G or T (powers of 1024). The device auto takes the CPU only if "
        "the\n"
        "machine has no NVIDIA GPU.");
}

static ad_status read_flags(int argc, char **argv, options *out, ad_error *err) {
    struct option flags[MAX_SETTINGS + 4] = {{"check", no_argument, NULL, FLAG_CHECK},
                                             {"help", no_argument, NULL, FLAG_HELP},
                                             {"version", no_argument, NULL, FLAG_VERSION}};
    for (int row = 0; row < setting_count; row++)
        flags[3 + row] =
            (struct option){setting_table[row].flag, required_argument, NULL, FLAG_SETTING + row};
    opterr = 0;
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;) {
        switch (flag) {
        case ':': return bad_usage(err, "%s needs a value.", argv[optind - 1]);
        case '?':
            return optopt > 0 && optopt < FLAG_CHECK
                       ? bad_usage(err, "-%c is not an option.", optopt)
                       : bad_usage(err, "%s is not an option.", argv[optind - 1]);
        case FLAG_HELP: print_usage(); exit(EXIT_SUCCESS);
        case FLAG_VERSION: puts("arrayd " ARRAYD_VERSION); exit(EXIT_SUCCESS);
        case FLAG_CHECK: out->check_only = true; break;
        default: out->flags[flag - FLAG_SETTING] = optarg;
        }
    }
    return optind < argc ? bad_usage(err, "'%s' is not an option.", argv[optind]) : AD_OK;
}

static ad_status apply_flags(options *out, ad_error *err) {
    for (int row = 0; row < setting_count; row++) {
        const setting *s = &setting_table[row];
        const char *value = out->flags[row];
        if (!value || !s->kind) continue;
        if (s->offset == offsetof(options, device) && strncmp(value, "cuda:", 5) == 0 &&
            setting_table[SETTING_GPU].kind->parse(value + 5, &out->device_index))
            value = "cuda";
        if (!s->kind->parse(value, (char *)out + s->offset))
            return bad_usage(err, "--%s is '%s', and must be %s.", s->flag, value,
                             s->kind->expected);
    }
    return AD_OK;
}

static ad_status set_state_dir(options *out, const char *path, ad_error *err) {
    if (*path &&
        (size_t)snprintf(out->state_dir, sizeof out->state_dir, "%s", path) < sizeof out->state_dir)
        return AD_OK;
    return bad_usage(err, "the state directory's path is %s.", *path ? "too long" : "empty");
}

/* Each socket gets a directory of its own, named for its whole path, so that daemons do not clash.
 */
static ad_status default_state_dir(options *out, ad_error *err) {
    char base[PATH_MAX], cwd[PATH_MAX] = "", path[3 * PATH_MAX];
    size_t size = sizeof base;
    const char *state_home = getenv("XDG_STATE_HOME"), *socket = out->address.sun_path;
    const bool has_state_home = state_home && state_home[0] == '/';
    if ((!has_state_home && uv_os_homedir(base, &size) != 0) ||
        (socket[0] != '/' && !getcwd(cwd, sizeof cwd)))
        return bad_usage(
            err, "there is no home or current directory to place the state by; give --state-dir.");
    const int prefix = snprintf(path, PATH_MAX, "%s%s/arrayd/", has_state_home ? state_home : base,
                                has_state_home ? "" : "/.local/state");
    if (prefix >= PATH_MAX) return bad_usage(err, "the state directory's path is too long.");
    snprintf(path + prefix, sizeof path - (size_t)prefix, "%s%s%s", cwd[0] ? cwd + 1 : "",
             cwd[0] ? "/" : "", socket + (socket[0] == '/'));
    for (char *c = path + prefix; *c; c++)
        if (*c == '/') *c = '-';
    return set_state_dir(out, path, err);
}

static short_text gpu_text(const options *chosen) {
    short_text gpu;
    snprintf(gpu.text, sizeof gpu.text, "%d", chosen->device_index);
    return gpu;
}

static ad_status choose_socket(options *out, ad_error *err) {
    if (out->inherited_socket) {
        socklen_t bytes = sizeof out->address - 1;
        getsockname(out->inherited_socket, (struct sockaddr *)&out->address, &bytes);
        return out->address.sun_path[0]
                   ? AD_OK
                   : fail(err, AD_INVALID_ARGUMENT, "the inherited socket has no path.");
    }
    const char *path =
        out->flags[SETTING_SOCKET] ? out->flags[SETTING_SOCKET] : socket_from_environment();
    return path ? socket_address(path, &out->address, err)
                : system_socket_address(gpu_text(out).text, &out->address, err);
}

static bool listens_at(const options *chosen, gpu_address_fn *locate) {
    struct sockaddr_un address;
    ad_error none;
    return locate(gpu_text(chosen).text, &address, &none) == AD_OK &&
           strcmp(address.sun_path, chosen->address.sun_path) == 0;
}

/* A daemon on any other socket is someone's experiment, and reads only a file that it is given. */
static void choose_config(options *out) {
    char *path = out->config;
    const char *given = out->flags[SETTING_CONFIG], *config_home = getenv("XDG_CONFIG_HOME"),
               *home = getenv("HOME");
    const bool per_user = listens_at(out, user_socket_address);
    if (given || listens_at(out, system_socket_address))
        snprintf(path, PATH_MAX, "%s", given ? given : SYSTEM_CONFIG);
    else if (per_user && config_home && config_home[0] == '/')
        snprintf(path, PATH_MAX, "%s/arrayd/arrayd.conf", config_home);
    else if (per_user && home)
        snprintf(path, PATH_MAX, "%s/.config/arrayd/arrayd.conf", home);
    if (!given && access(path, F_OK) != 0 && errno == ENOENT) path[0] = '\0';
}

ad_status options_reload(const options *current, options *out, ad_error *err) {
    const bool on_demand = current->inherited_socket && listens_at(current, user_socket_address);
    *out = (options){.inherited_socket = current->inherited_socket,
                     .address = current->address,
                     .device_index = current->device_index,
                     .check_only = current->check_only,
                     .kernel_cache_bytes = DEFAULT_KERNEL_CACHE_BYTES,
                     .idle_seconds = on_demand ? PER_USER_IDLE_SECONDS : 0,
                     .log_level = LOG_INFO};
    memcpy(out->state_dir, current->state_dir, sizeof out->state_dir);
    memcpy(out->flags, current->flags, sizeof out->flags);
    choose_config(out);
    if (out->config[0] || out->flags[SETTING_CONFIG]) TRY(config_read(out->config, out, err));
    TRY(apply_flags(out, err));

    /* The daemons of all GPUs read one file, so each takes the next port. */
    if (out->metrics.any.sa_family == AF_UNSPEC) return AD_OK;
    in_port_t *port = out->metrics.any.sa_family == AF_INET ? &out->metrics.v4.sin_port
                                                            : &out->metrics.v6.sin6_port;
    const int own_port = ntohs(*port) + out->device_index;
    *port = htons((uint16_t)own_port);
    return own_port <= UINT16_MAX
               ? AD_OK
               : bad_usage(err, "the metrics port plus the GPU's number is %d, which is no port.",
                           own_port);
}

ad_status options_parse(int argc, char **argv, int inherited_socket, options *out, ad_error *err) {
    *out = (options){0};
    options fixed = {.inherited_socket = inherited_socket};
    TRY(read_flags(argc, argv, &fixed, err));
    TRY(apply_flags(&fixed, err));
    TRY(choose_socket(&fixed, err));
    const char *state_dir = fixed.flags[SETTING_STATE_DIR];
    TRY(state_dir ? set_state_dir(&fixed, state_dir, err) : default_state_dir(&fixed, err));
    return options_reload(&fixed, out, err);
}

void options_free(options *chosen) {
    free(chosen->users);
    chosen->users = NULL;
}
