#include "device.h"

#include <dlfcn.h>

#include "system/cuda_hints.h"
#include "system/gpus.h"

/* One that was given to another driver is not ours. */
static bool gpu_is_present(void) {
    const gpu_census gpus = count_gpus();
    return gpus.served > 0 || gpus.unbound > 0;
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
    if (!open_module) {
        const char *why = dlerror();
        return fail_hint(err, AD_MISSING_LIBRARY, module_hint(why),
                         "the CUDA back end did not load: %s.", why);
    }
    const ad_status status = open_module(config, out, err);
    if (status != AD_OK && !err->hint[0]) error_hint(err, AD_FIX_NONE, "Fix that, " OR_USE_CPU);
    return status;
}
