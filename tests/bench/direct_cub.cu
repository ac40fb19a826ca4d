#include <cub/device/device_radix_sort.cuh>

#include "direct.h"

int cub_sort_floats(void *workspace, size_t *workspace_bytes, const float *keys, float *out,
                    int length) {
    return cub::DeviceRadixSort::SortKeys(workspace, *workspace_bytes, keys, out, length);
}
