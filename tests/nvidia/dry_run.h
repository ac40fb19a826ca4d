/* A stream on which primitives are planned by the real code, and their kernels compiled by the real
 * NVRTC, but nothing runs. Pointers in a plan are never followed, and calls to the CUDA runtime
 * pass for successes. A kernel that spills, uses a stack frame or draws a warning fails the test.
 * ARRAYD_KERNEL_REPORT=1 prints each kernel's source and resources. */
#pragma once

#include "cuda/runtime.h"
#include "test.h"

#define DRY_RUN_DEVICES 2                     /* sm_75 and sm_90, for TEST_EACH */
#define DRY_RUN_MEMORY ((char *)0x7000000000) /* an address as aligned as an allocation */

stream *dry_run_stream(int device);
int dry_run_kernel_count(void); /* how many distinct kernels have been compiled */
