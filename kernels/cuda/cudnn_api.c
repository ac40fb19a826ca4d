#include "cuda/cudnn_api.h"

#include <dlfcn.h>

#include "system/cuda_hints.h"

/* The functions are in the first. It would load the others on first use, and fail only then.
 * libcudnn.so.9 is left out: it only forwards calls, and aborts if it cannot. */
static const char *const libraries[] = {
    "libcudnn_graph.so.9",
    "libcudnn_engines_precompiled.so.9",
    "libcudnn_engines_runtime_compiled.so.9",
    "libcudnn_heuristic.so.9",
};

static ad_status missing(const char *library, ad_error *err) {
    return fail_hint(err, AD_MISSING_LIBRARY, HINT_NO_CUDNN,
                     "cuDNN 9 is needed on the device, and %s did not load.", library);
}

ad_status cudnn_load(cudnn_api *api, ad_error *err) {
    void *handles[COUNT_OF(libraries)];
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        handles[i] = dlopen(libraries[i], RTLD_LAZY);
        if (!handles[i]) return missing(libraries[i], err);
    }
#define RESOLVE(name)                                                    \
    api->name = (__typeof__(api->name))dlsym(handles[0], "cudnn" #name); \
    if (!api->name) return missing(libraries[0], err);
    CUDNN_FUNCTIONS(RESOLVE)
    return AD_OK;
}

ad_status cudnn_check(const cudnn_api *api, cudnnStatus_t status, const char *doing,
                      ad_error *err) {
    if (status == CUDNN_STATUS_SUCCESS) return AD_OK;
    ad_status code = AD_INTERNAL_ERROR;
    if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
        status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
        code = AD_OUT_OF_MEMORY;
    else if (status == CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED ||
             status == CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH)
        code = AD_MISSING_LIBRARY;
    else if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED)
        code = AD_UNSUPPORTED;
    return fail(err, code, "cuDNN failed while %s: %s.", doing, api->GetErrorString(status));
}
