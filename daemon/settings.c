#include "settings.h"

#include <strings.h>
#include <syslog.h>
#include <uv.h>

#define DIGITS "0123456789"
#define LARGEST_AMOUNT 0x1p62

static bool parse_number(const char *text, uint64_t largest, uint64_t *out) {
    if (!*text || text[strspn(text, DIGITS)]) return false;
    *out = strtoull(text, NULL, 10);
    return *out <= largest;
}

static bool parse_unlimited(const char *text, uint64_t *out) {
    *out = UNLIMITED;
    return strcasecmp(text, "unlimited") == 0;
}

static bool parse_count(const char *text, void *field) {
    uint64_t *out = field;
    return parse_unlimited(text, out) ||
           (parse_number(text, (uint64_t)LARGEST_AMOUNT, out) && *out > 0);
}

static bool parse_size(const char *text, void *field) {
    static const char units[] = "KMGT";
    uint64_t *out = field;
    if (parse_unlimited(text, out)) return true;
    char *end;
    double value = strtod(text, &end);
    const size_t length = (size_t)(end - text);
    if (length == 0 || length != strspn(text, DIGITS ".")) return false;
    /* 1.024 is a thousand and twenty-four in much of the world. */
    const char *point = memchr(text, '.', length);
    end += strspn(end, " ");
    const char *unit = *end & ~0x20 ? strchr(units, *end & ~0x20) : NULL;
    if (unit) {
        value *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
        end += end[1] == 'i' ? 2 : 1;
    }
    if (*end == 'B') end++;
    if (*end || (point && !unit) || value < 1 || value > LARGEST_AMOUNT) return false;
    *out = (uint64_t)value;
    return true;
}

static bool parse_seconds(const char *text, void *field) {
    *(uint64_t *)field = 0;
    return strcasecmp(text, "never") == 0 ||
           (parse_number(text, UINT32_MAX, field) && *(uint64_t *)field > 0);
}

static bool parse_gpu(const char *text, void *field) {
    uint64_t index;
    if (!parse_number(text, 9999, &index)) return false;
    *(int *)field = (int)index;
    return true;
}

/* The number in cuda:N is for options.c, since only a flag may have one. */
static bool parse_device(const char *text, void *field) {
    static const char *const names[] = {
        [DEVICE_AUTO] = "auto", [DEVICE_CPU] = "cpu", [DEVICE_CUDA] = "cuda"};
    device_choice *out = field;
    for (*out = 0; *out < COUNT_OF(names); ++*out)
        if (strcasecmp(text, names[*out]) == 0) return true;
    return false;
}

static bool parse_level(const char *text, void *field) {
    static const char *const names[] = {
        [LOG_ERR] = "error", [LOG_WARNING] = "warning", [LOG_INFO] = "info", [LOG_DEBUG] = "debug"};
    int *out = field;
    for (*out = 0; *out <= LOG_DEBUG; ++*out)
        if (names[*out] && strcasecmp(text, names[*out]) == 0) return true;
    return false;
}

/* Numeric, so that which interface listens never depends on a name server. */
static bool parse_address(const char *text, void *field) {
    network_address *out = memset(field, 0, sizeof *out);
    if (strcasecmp(text, "off") == 0) return true;
    const char *colon = strrchr(text, ':');
    uint64_t port;
    if (!colon || !parse_number(colon + 1, UINT16_MAX, &port) || port == 0) return false;
    const bool bracketed = text[0] == '[' && colon[-1] == ']';
    char host[64];
    snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * bracketed, text + bracketed);
    return (bracketed ? uv_ip6_addr(host, (int)port, &out->v6)
                      : uv_ip4_addr(host, (int)port, &out->v4)) == 0;
}

static const value_kind size = {"SIZE", "a size such as 4096, 512M or 1.5G, or unlimited",
                                parse_size},
                        count = {"N", "a positive whole number, or unlimited", parse_count},
                        seconds = {"SECONDS", "a positive whole number of seconds, or never",
                                   parse_seconds},
                        gpu = {"N", "a GPU's number", parse_gpu},
                        device = {"DEVICE", "auto, cpu or cuda", parse_device},
                        level = {"LEVEL", "error, warning, info or debug", parse_level},
                        address = {"ADDRESS",
                                   "an address such as 127.0.0.1:9464 or [::1]:9464, or off",
                                   parse_address};

#define FIELD(name) offsetof(options, name)
#define LIMIT(what) FIELD(limits.of[RESOURCE_##what])
#define QUOTA(what) FIELD(quota.of[RESOURCE_##what])

const setting setting_table[] = {
    [SETTING_CONFIG] = {"config", .help = "default /etc/arrayd/arrayd.conf, for the system socket"},
    [SETTING_SOCKET] = {"socket", .help = "default $ARRAYD_SOCKET, else /run/arrayd/gpuN.sock"},
    [SETTING_STATE_DIR] = {"state-dir",
                           .help = "made if missing; default in ~/.local/state/arrayd"},
    [SETTING_GPU] = {"gpu", NULL, NULL, &gpu, FIELD(device_index), "which GPU; default 0"},

    {"device", "daemon", "device", &device, FIELD(device), "auto (default), cpu, cuda or cuda:N"},
    {"kernel-cache", "daemon", "kernel-cache", &size, FIELD(kernel_cache_bytes),
     "compiled kernels on disk; default 128M"},
    {"log-level", "daemon", "log-level", &level, FIELD(log_level),
     "error, warning, info (default) or debug"},
    {"metrics", "daemon", "metrics", &address, FIELD(metrics),
     "serve HTTP there, at the port plus N; default off"},
    {"idle-exit", "daemon", "idle-exit", &seconds, FIELD(idle_seconds),
     "exit after holding nothing for so long"},

    {"max-device-memory", "limits", "device-memory", &size, LIMIT(DEVICE_BYTES),
     "default what the device has free"},
    {"max-host-memory", "limits", "host-memory", &size, LIMIT(HOST_BYTES),
     "default 3/4 of the machine's"},
    {"max-disk", "limits", "disk", &size, LIMIT(DISK_BYTES), "durable named arrays"},
    {"max-connections", "limits", "connections", &count, LIMIT(CONNECTIONS),
     "default and most 4096"},

    {"user-quota", "quota", "device-memory", &size, QUOTA(DEVICE_BYTES), "default unlimited"},
    {"user-host-quota", "quota", "host-memory", &size, QUOTA(HOST_BYTES),
     "default as device-memory"},
    {"user-disk-quota", "quota", "disk", &size, QUOTA(DISK_BYTES), "durable named arrays"},
    {"user-handles", "quota", "handles", &count, QUOTA(HANDLES),
     "handles and tokens; default 4194304"},
    {"user-connections", "quota", "connections", &count, QUOTA(CONNECTIONS), "default unlimited"},
    {"user-named-arrays", "quota", "named-arrays", &count, QUOTA(NAMED_ARRAYS), "default 65536"},
};

const int setting_count = COUNT_OF(setting_table);
_Static_assert(COUNT_OF(setting_table) <= MAX_SETTINGS, "options.flags has a place for each");
