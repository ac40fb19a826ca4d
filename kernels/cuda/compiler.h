/* From a kernel_spec to machine code, with NVRTC. Needs no GPU. */
#pragma once

#include "cuda/disk_cache.h"
#include "cuda/kernel.h"

typedef struct compile_request {
    const char *source;
    int architecture;             /* 90 for sm_90 */
    const atomic_bool *cancelled; /* or NULL */
    FILE *report;                 /* if not NULL, gets the log, with registers and spills */
} compile_request;

/* The kernel's source, for the caller to free, or NULL if memory runs out. Its first line names the
 * compiler, its options and the embedded files, so the text determines the result. */
char *compiler_source(const kernel_spec *spec, size_t params_bytes, int architecture);

ad_status compiler_run(const compile_request *request, blob *cubin, ad_error *err);
