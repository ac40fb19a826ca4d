#include "device.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "rules/cuda_hints.h"

#define PCI_VENDOR_NVIDIA "0x10de"
#define PCI_CLASS_DISPLAY "0x03"

static bool attribute_begins(const char *device, const char *attribute, const char *prefix) {
    char path[PATH_MAX], value[16] = "";
    snprintf(path, sizeof path, "%s/%s", device, attribute);
    FILE *file = fopen(path, "re");
    if (!file) return false;
    const bool read = fgets(value, sizeof value, file);
    fclose(file);
    return read && strncmp(value, prefix, strlen(prefix)) == 0;
}

/* As after a kernel upgrade that left the module unbuilt. A GPU that was given to another driver,
 * such as nouveau or vfio, is not ours. */
static bool gpu_lacks_driver(void) {
    glob_t devices = {0};
    bool found = false;
    glob("/sys/bus/pci/devices/*", GLOB_NOSORT, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc && !found; i++) {
        const char *device = devices.gl_pathv[i];
        char driver[PATH_MAX];
        snprintf(driver, sizeof driver, "%s/driver", device);
        found = access(driver, F_OK) != 0 &&
                attribute_begins(device, "vendor", PCI_VENDOR_NVIDIA) &&
                attribute_begins(device, "class", PCI_CLASS_DISPLAY);
    }
    globfree(&devices);
    return found;
}

/* This asks the kernel, not CUDA: a GPU whose libraries are broken must not pass for no GPU. */
static bool gpu_is_present(void) {
    glob_t found;
    const bool present =
        glob("{/dev/nvidia[0-9]*,/proc/driver/nvidia/gpus/*,/usr/lib/wsl/lib/libcuda.so*}",
             GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    return present || gpu_lacks_driver();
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
