#include "system/gpus.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PCI_VENDOR_NVIDIA = 0x10de, PCI_CLASS_DISPLAY = 0x03 };

short_text read_attribute(const char *directory, const char *name) {
    char path[PATH_MAX];
    short_text line = {""};
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (file && fgets(line.text, sizeof line.text, file))
        line.text[strcspn(line.text, "\n")] = '\0';
    if (file) fclose(file);
    return line;
}

static size_t count_paths(const char *pattern) {
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static bool is_nvidia_gpu(const char *device) {
    return strtol(read_attribute(device, "vendor").text, NULL, 16) == PCI_VENDOR_NVIDIA &&
           strtol(read_attribute(device, "class").text, NULL, 16) >> 16 == PCI_CLASS_DISPLAY;
}

static bool has_driver(const char *device) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/driver", device);
    return access(path, F_OK) == 0;
}

gpu_census count_gpus(void) {
    gpu_census gpus = {count_paths("/dev/nvidia[0-9]*")};
    if (!gpus.served) gpus.served = count_paths("/proc/driver/nvidia/gpus/*");
    if (!gpus.served) gpus.served = count_paths("/usr/lib/wsl/lib/libcuda.so*") > 0;

    glob_t devices = {0};
    glob("/sys/bus/pci/devices/*", GLOB_NOSORT, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++) {
        if (!is_nvidia_gpu(devices.gl_pathv[i])) continue;
        gpus.on_bus++;
        gpus.unbound += !has_driver(devices.gl_pathv[i]);
    }
    globfree(&devices);
    return gpus;
}
