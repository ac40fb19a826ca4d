/* The CUDA back end with one stream, in the test's own process. It uses only the back end's
 * interface, so it serves on the simulator and on a GPU alike. */
#pragma once

#include "backend.h"
#include "test.h"

typedef struct gpu_fixture {
    backend *backend;
    const backend_ops *ops;
    stream *stream;
    backend_config config;
    atomic_bool cancelled;
    size_t scratch_bytes; /* asked for since gpu_open() or gpu_free_all() */
    ad_error err;
} gpu_fixture;

extern gpu_fixture gpu;

#define ASSERT_OK(call) ck_assert_msg((call) == AD_OK, "%s: %s", #call, gpu.err.message)

void gpu_open(void);
void gpu_open_device(int index);
void gpu_restart(void); /* a new back end with the same cache directory */
void gpu_close(void);

/* Device memory of exactly this size, which lasts until gpu_free_all() or gpu_close(). */
void *gpu_alloc(size_t bytes);
void *gpu_upload(const void *data, size_t bytes);
void gpu_download(void *data, const void *device, size_t bytes);
void gpu_free_all(
    void); /* scratch too; it waits for the stream, and asserts that nothing faulted */

/* A stream_owner's scratch function that gives out its context, every time. */
ad_status gpu_lend_context(void *context, size_t bytes, void **out, ad_error *err);
