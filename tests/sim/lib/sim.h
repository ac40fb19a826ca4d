/* What the stand-ins share. Work runs at once, on the calling thread, one kernel at a time.
 *
 * ARRAYD_SIM_ORDER=forward|reverse  the order in which blocks, warps and lanes take their turns
 * ARRAYD_SIM_DEVICE=sm_90|sm_75     whose limits apply */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

#include "machine_abi.h"

#define SIM_DEVICE_COUNT 2
#define SIM_MEMORY_BYTES ((size_t)2 << 30)
#define SIM_DEFAULT_SHARED_BYTES ((size_t)48 << 10)
#define SIM_IMAGE_MAGIC "simulated cubin: " /* and then the path of a shared library */

int sim_architecture(void);
size_t sim_max_shared_bytes(void);

/* Loses the device, as a faulting kernel does, and says why on stderr. */
__attribute__((format(printf, 2, 3))) void sim_fault(cudaError_t error, const char *format, ...);

/* Whether the device is alive, and `stream` is on the calling thread's current device. */
cudaError_t sim_check_stream(cudaStream_t stream);

/* The same, for a call that waits, allocates or orders, which has no place in a capture. */
cudaError_t sim_check_live_stream(cudaStream_t stream);
bool sim_is_capturing(void); /* on any stream */

struct CUstream_st {
    int device;
    cudaGraph_t capture; /* while one is under way */
};

/* Runs checked work now, or adds it to the stream's capture with a copy of its arguments. */
typedef void sim_work(const void *arguments);
void sim_submit(cudaStream_t stream, sim_work *run, const void *arguments, size_t bytes);

/* Ends a runtime call: gives the device's fault if it has one, and keeps the thread's last error.
 */
cudaError_t sim_result(cudaError_t error);

int sim_current_device(void);

/* Whether the bytes lie within one live allocation of device memory. */
bool sim_is_device_memory(const void *address, size_t bytes);

/* Memory that the driver's calls have mapped becomes device memory, and stops being so. */
cudaError_t sim_add_mapping(const void *address, size_t bytes);
void sim_remove_mapping(const void *address);

/* Memory full of garbage, aligned to 256 bytes, between guards. AddressSanitizer catches any access
 * to a guard; without it, sim_guards_intact() finds writes. */
void *sim_guarded_alloc(size_t bytes);
void sim_fill_garbage(void *memory, size_t bytes);
bool sim_guards_intact(const void *memory, size_t bytes);
void sim_guarded_free(void *memory, size_t bytes);

typedef struct sim_launch {
    const sim_kernel *kernel;
    const void *params;
    unsigned blocks, threads;
    size_t dynamic_shared_bytes;
    size_t shared_limit; /* for static and dynamic together */
} sim_launch;

void sim_run(const sim_launch *next);

/* For tests: while the device is stalled, every event is reported as not yet passed. */
void sim_stall(bool stalled);

/* For tests: how often kernels have been handed to the compiler, and launched. */
int sim_compile_count(void);
int sim_launch_count(void);
