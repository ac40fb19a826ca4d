/* NVIDIA's GPUs as the kernel shows them. CUDA is not asked, because a GPU whose libraries are
 * broken must not pass for no GPU. */
#pragma once

#include <stddef.h>

#include "rules/error.h"

typedef struct gpu_census {
    size_t served;  /* by NVIDIA's driver */
    size_t on_bus;  /* whatever driver they have, such as nouveau or vfio */
    size_t unbound; /* with no driver, as after a kernel upgrade that left the module unbuilt */
} gpu_census;

gpu_census count_gpus(void);

/* The first line of a file under /sys. Empty if it cannot be read. */
short_text read_attribute(const char *directory, const char *name);
