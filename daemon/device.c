#include "device.h"

#include <dlfcn.h>
#include <glob.h>

#define CUDA_MODULE "libarrayd-cuda.so" /* found through the daemon's RUNPATH */
#define CPU_HINT "Fix that, or run on the CPU with --device cpu."

/* This asks the kernel, not CUDA: a GPU whose libraries are broken must not pass for no GPU. */
static bool gpu_is_present(void) {
    glob_t found;
    const bool present =
        glob("{/dev/nvidia[0-9]*,/proc/driver/nvidia/gpus/*,/usr/lib/wsl/lib/libcuda.so*}",
             GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return present;
}

ad_status device_open(device_choice choice, const backend_config *config, backend *host,
                      backend **out, ad_error *err) {
    const bool no_gpu = choice == DEVICE_AUTO && !gpu_is_present();
    if (no_gpu && config->device_index > 0)
        return fail_hint(err, AD_INVALID_ARGUMENT,
                         "Check nvidia-smi, or use GPU 0, which the CPU stands in for.",
                         "there is no GPU %d; this machine shows no NVIDIA GPU.",
                         config->device_index);
    if (choice == DEVICE_CPU || no_gpu) {
        *out = host;
        return AD_OK;
    }
    /* Never unloaded: CUDA's libraries keep threads and exit handlers. */
    void *module = dlopen(CUDA_MODULE, RTLD_NOW | RTLD_LOCAL);
    backend_open_fn *open_module =
        module ? (backend_open_fn *)dlsym(module, "arrayd_module_open") : NULL;
    if (!open_module)
        return fail_hint(
            err, AD_MISSING_LIBRARY,
            "Install CUDA 13 and build arrayd again, or run on the CPU with --device cpu.",
            "the CUDA back end did not load: %s.", dlerror());
    const ad_status status = open_module(config, out, err);
    if (status != AD_OK && !err->hint[0]) error_hint(err, AD_FIX_NONE, CPU_HINT);
    return status;
}
