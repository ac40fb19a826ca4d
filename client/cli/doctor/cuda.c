/* The GPU, its driver and CUDA's libraries, examined with no daemon. Libraries are loaded by name,
 * so arrayctl depends on none of them. */
#include "doctor.h"
#include "rules/error.h"
#include "system/cuda_hints.h"
#include "system/gpus.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DRIVER_FIX \
    "Install NVIDIA driver 580 or later. In a container, ask the runtime for the GPU."

enum { NEEDED_CUDA = 13000 };

bool check_for_gpu(bool daemon_on_cpu) {
    const gpu_census gpus = count_gpus();
    const size_t count = gpus.on_bus > 0 ? gpus.on_bus : gpus.served;
    if (count == 0)
        finding(NOTE, "gpu", NULL, "this machine shows no NVIDIA GPU, so CUDA was not checked");
    else if (daemon_on_cpu)
        finding(NOTE, "gpu", "Mend what follows, set 'device = auto', and restart arrayd.",
                "this machine has %zu, but the daemon runs on the CPU", count);
    else
        finding(PASS, "gpu", NULL, "this machine has %zu", count);
    return count > 0;
}

/* ---- The driver ---------------------------------------------------------------------------- */

static void check_device_nodes(void) {
    static const char *const nodes[] = {"/dev/nvidiactl", "/dev/nvidia-uvm"};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        if (eaccess(nodes[i], R_OK | W_OK) == 0) continue;
        const int cause = errno;
        finding(NOTE, "driver",
                cause == ENOENT ? "As root, run: nvidia-modprobe -u -c 0"
                                : "Add the daemon's user to that file's group, often video.",
                "%s: %s", nodes[i], strerror(cause));
    }
}

static const char *start_fix(int result) {
    enum { STUB_LIBRARY = 34, NO_DEVICE = 100, SYSTEM_NOT_READY = 802, DRIVER_MISMATCH = 803 };
    switch (result) {
    case STUB_LIBRARY: return "Take the toolkit's stubs directory off the library path.";
    case NO_DEVICE: return "Check nvidia-smi and CUDA_VISIBLE_DEVICES.";
    case SYSTEM_NOT_READY: return "Start nvidia-fabricmanager.service.";
    case DRIVER_MISMATCH: return "Reboot, to load the kernel module that matches libcuda.so.1.";
    default: return "Check nvidia-smi, and 'journalctl -k' for lines from NVRM.";
    }
}

static void check_driver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*get_version)(int *) = driver ? dlsym(driver, "cuDriverGetVersion") : NULL;
    int (*start)(unsigned) = get_version ? dlsym(driver, "cuInit") : NULL;
    if (!start) {
        finding(FAILURE, "driver", DRIVER_FIX, "%s", dlerror());
        return;
    }
    int version = 0;
    get_version(&version);
    const short_text release = read_attribute("/sys/module/nvidia", "version");
    const bool too_old = version > 0 && version < NEEDED_CUDA;
    if (version > 0)
        finding(too_old ? FAILURE : PASS, "driver", too_old ? DRIVER_FIX : NULL,
                "%s%ssupports CUDA %d.%d, and %d.0 is needed", release.text,
                *release.text ? " " : "", version / 1000, version % 1000 / 10, NEEDED_CUDA / 1000);

    const int result = start(0);
    if (result == 0) return;
    finding(FAILURE, "driver", start_fix(result), "it does not start: cuInit gives error %d",
            result);
    check_device_nodes();
}

/* ---- The libraries ------------------------------------------------------------------------- */

typedef struct version {
    int major, minor;
} version;

/* Each calls a library's own function. */
static version runtime_version(void *function) {
    int number = 0;
    ((int (*)(int *))function)(&number);
    return (version){number / 1000, number % 1000 / 10};
}

static version compiler_version(void *function) {
    version v = {0};
    ((int (*)(int *, int *))function)(&v.major, &v.minor);
    return v;
}

static version returned_version(void *function) {
    const size_t number = ((size_t(*)(void))function)();
    return (version){(int)(number / 10000), (int)(number / 100 % 100)};
}

/* A library's major version is part of its name, so any that loads will do. */
typedef struct library {
    const char *subject, *file, *package;
    const char *version_function; /* or NULL */
    version (*read_version)(void *function);
} library;

static const library libraries[] = {
    {"CUDA", "libcudart.so.13", "cuda-cudart-13-0", "cudaRuntimeGetVersion", runtime_version},
    {"NVRTC", "libnvrtc.so.13", "cuda-nvrtc-13-0", "nvrtcVersion", compiler_version},
    {"cuBLASLt", "libcublasLt.so.13", "libcublas-13-0", "cublasLtGetVersion", returned_version},
    {"cuDNN", "libcudnn_graph.so.9", "libcudnn9-cuda-13", "cudnnGetVersion", returned_version},
    {"cuDNN", "libcudnn_engines_precompiled.so.9", "libcudnn9-cuda-13"},
    {"cuDNN", "libcudnn_engines_runtime_compiled.so.9", "libcudnn9-cuda-13"},
    {"cuDNN", "libcudnn_heuristic.so.9", "libcudnn9-cuda-13"},
};

/* Searches as `module` would, whose RUNPATH names the toolkit that it was built with. Nothing is
 * unloaded, because CUDA's libraries keep threads and exit handlers. */
static void *load_as(void *module, const char *file) {
    Dl_serinfo size, *places = NULL;
    void *handle = NULL;
    if (module && dlinfo(module, RTLD_DI_SERINFOSIZE, &size) == 0) places = malloc(size.dls_size);
    if (places) {
        *places = size;
        dlinfo(module, RTLD_DI_SERINFO, places);
        const Dl_serpath *first = places->dls_serpath;
        for (const Dl_serpath *p = first; !handle && p < first + places->dls_cnt; p++) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, "%s/%s", p->dls_name, file);
            handle = dlopen(path, RTLD_LAZY);
        }
    }
    free(places);
    return handle ? handle : dlopen(file, RTLD_LAZY);
}

static const char *path_of(void *handle) {
    struct link_map *map;
    return dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

static void check_library(void *module, const library *l) {
    void *handle = load_as(module, l->file);
    void *function = handle && l->version_function ? dlsym(handle, l->version_function) : NULL;
    if (function) {
        const version v = l->read_version(function);
        finding(PASS, l->subject, NULL, "%d.%d, %s", v.major, v.minor, path_of(handle));
    } else if (handle && !l->version_function) {
        finding(DETAIL, l->subject, NULL, "%s", path_of(handle));
    } else {
        char fix[200];
        snprintf(fix, sizeof fix, HINT_NO_PACKAGE, l->package);
        finding(FAILURE, l->subject, fix, "%s", dlerror());
    }
}

void check_cuda(void) {
    check_driver();
    void *module = dlopen(CUDA_MODULE, RTLD_NOW);
    const char *why = module ? NULL : dlerror();
    if (module)
        finding(PASS, "back end", NULL, "%s", path_of(module));
    else
        finding(FAILURE, "back end", module_hint(why), "%s", why);
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        check_library(module, &libraries[i]);
}
