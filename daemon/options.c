#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

#include "rules/bounds.h"

#define DEFAULT_USER_HANDLES (4 * (uint64_t)MAX_HANDLES)
#define USER_NAMED_ARRAYS 65536

static const char usage[] =
    "Usage: arrayd [OPTION]...\n"
    "Own one GPU, and serve arrays on it to many processes over a Unix socket.\n"
    "\n"
    "  --socket PATH           default $ARRAYD_SOCKET, else /run/arrayd/gpuN.sock\n"
    "  --device DEVICE         auto (default), cpu, cuda or cuda:N. auto takes the CPU\n"
    "                          only if the machine has no NVIDIA GPU\n"
    "  --state-dir DIR         for named arrays and compiled kernels; created if missing.\n"
    "                          Default: one for each socket, in ~/.local/state/arrayd\n"
    "\n"
    "Quotas, for each Unix user. SIZE is bytes, or a number with K, M, G or T (powers of 1024).\n"
    "  --user-quota SIZE       device memory, and host memory too unless that is given\n"
    "  --user-host-quota SIZE  host memory\n"
    "  --user-disk-quota SIZE  durable named arrays\n"
    "  --user-handles N        handles and tokens; default 4194304\n"
    "  --user-connections N    connections; default the daemon's limit, 4096\n"
    "\n"
    "  --help, --version\n";

/* A quota's flag is FLAG_QUOTA plus its resource. */
enum { FLAG_SOCKET = 256, FLAG_DEVICE, FLAG_STATE_DIR, FLAG_HELP, FLAG_VERSION, FLAG_QUOTA };

static const struct option flags[] = {
    {"socket", required_argument, NULL, FLAG_SOCKET},
    {"device", required_argument, NULL, FLAG_DEVICE},
    {"state-dir", required_argument, NULL, FLAG_STATE_DIR},
    {"user-quota", required_argument, NULL, FLAG_QUOTA + RESOURCE_DEVICE_BYTES},
    {"user-host-quota", required_argument, NULL, FLAG_QUOTA + RESOURCE_HOST_BYTES},
    {"user-disk-quota", required_argument, NULL, FLAG_QUOTA + RESOURCE_DISK_BYTES},
    {"user-handles", required_argument, NULL, FLAG_QUOTA + RESOURCE_HANDLES},
    {"user-connections", required_argument, NULL, FLAG_QUOTA + RESOURCE_CONNECTIONS},
    {"help", no_argument, NULL, FLAG_HELP},
    {"version", no_argument, NULL, FLAG_VERSION},
    {0},
};

#define bad_usage(err, ...) fail_hint(err, AD_INVALID_ARGUMENT, "See 'arrayd --help'.", __VA_ARGS__)

static bool parse_size(const char *text, uint64_t *out) {
    static const char units[] = "KMGT";
    char *end;
    double value = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789.")) return false;
    const char *unit = *end ? strchr(units, *end & ~0x20) : NULL;
    if (unit && *unit) {
        value *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
        end += end[1] == 'i' ? 2 : 1;
    }
    if (*end == 'B') end++;
    if (*end || value < 1 || value > 0x1p62) return false;
    *out = (uint64_t)value;
    return true;
}

static ad_status parse_device(const char *text, options *out, ad_error *err) {
    const char *index = strncmp(text, "cuda:", 5) == 0 ? text + 5
                        : strcmp(text, "cuda") == 0    ? "0"
                                                       : "";
    const size_t digits = strspn(index, "0123456789");
    if (digits > 0 && digits <= 4 && !index[digits]) {
        out->device = DEVICE_CUDA;
        out->device_index = (int)strtol(index, NULL, 10);
    } else if (strcmp(text, "auto") == 0 || strcmp(text, "cpu") == 0) {
        out->device = text[0] == 'a' ? DEVICE_AUTO : DEVICE_CPU;
    } else {
        return bad_usage(err, "--device is '%s', and must be auto, cpu, cuda or cuda:N.", text);
    }
    return AD_OK;
}

static ad_status set_state_dir(options *out, const char *path, ad_error *err) {
    if (*path &&
        (size_t)snprintf(out->state_dir, sizeof out->state_dir, "%s", path) < sizeof out->state_dir)
        return AD_OK;
    return bad_usage(err, "the state directory's path is %s.", *path ? "too long" : "empty");
}

static ad_status apply(int flag, const char *name, const char *value, options *out, ad_error *err) {
    switch (flag) {
    case FLAG_SOCKET: return socket_address(value, &out->address, err);
    case FLAG_DEVICE: return parse_device(value, out, err);
    case FLAG_STATE_DIR: return set_state_dir(out, value, err);
    case FLAG_HELP: fputs(usage, stdout); exit(EXIT_SUCCESS);
    case FLAG_VERSION: puts("arrayd " ARRAYD_VERSION); exit(EXIT_SUCCESS);
    default:
        if (parse_size(value, &out->quota.of[flag - FLAG_QUOTA])) return AD_OK;
        return bad_usage(err,
                         "--%s is '%s', and must be a positive amount such as 4096, 512M or 1.5G.",
                         name, value);
    }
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

ad_status options_parse(int argc, char **argv, options *out, ad_error *err) {
    *out = (options){0};
    opterr = 0;
    for (int flag, index = 0; (flag = getopt_long(argc, argv, ":", flags, &index)) != -1;) {
        if (flag == ':') return bad_usage(err, "%s needs a value.", argv[optind - 1]);
        if (flag == '?' && optopt > 0 && optopt < FLAG_SOCKET)
            return bad_usage(err, "-%c is not an option.", optopt);
        if (flag == '?') return bad_usage(err, "%s is not an option.", argv[optind - 1]);
        TRY(apply(flag, flags[index].name, optarg, out, err));
    }
    if (optind < argc) return bad_usage(err, "'%s' is not an option.", argv[optind]);

    uint64_t *quota = out->quota.of;
    if (!quota[RESOURCE_HOST_BYTES]) quota[RESOURCE_HOST_BYTES] = quota[RESOURCE_DEVICE_BYTES];
    if (!quota[RESOURCE_HANDLES]) quota[RESOURCE_HANDLES] = DEFAULT_USER_HANDLES;
    quota[RESOURCE_NAMED_ARRAYS] = USER_NAMED_ARRAYS;
    for (resource what = 0; what < RESOURCE_END; what++)
        if (!quota[what]) quota[what] = UNLIMITED;

    char gpu[16];
    snprintf(gpu, sizeof gpu, "%d", out->device_index);
    if (!out->address.sun_path[0]) TRY(default_socket_address(gpu, &out->address, err));
    return out->state_dir[0] ? AD_OK : default_state_dir(out, err);
}
