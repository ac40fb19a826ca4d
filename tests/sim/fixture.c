#include "fixture.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gpu_fixture gpu;

static struct {
    void *memory;
    size_t bytes;
} held[4096];
static size_t held_count;
static char cache_dir[64];

static ad_status scratch(void *context, size_t bytes, void **out, ad_error *err) {
    (void)context, (void)err;
    gpu.scratch_bytes += bytes;
    *out = gpu_alloc(bytes);
    return AD_OK;
}

static void start_backend(void) {
    ASSERT_OK(arrayd_module_open(&gpu.config, &gpu.backend, &gpu.err));
    gpu.ops = gpu.backend->ops;
    const stream_owner owner = {{.cancelled = &gpu.cancelled}, scratch};
    ASSERT_OK(gpu.ops->stream_open(gpu.backend, &owner, &gpu.stream, &gpu.err));
}

static void release_held(void) {
    for (; held_count > 0; held_count--)
        gpu.ops->release(gpu.stream, held[held_count - 1].memory, held[held_count - 1].bytes);
    gpu.scratch_bytes = 0;
}

static void stop_backend(void) {
    release_held();
    gpu.ops->stream_close(gpu.stream);
    gpu.ops->close(gpu.backend);
}

void gpu_open_device(int index) {
    strcpy(cache_dir, "/tmp/arrayd-kernels-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(cache_dir));
    gpu.config = (backend_config){index, cache_dir, pool_create(2)};
    ck_assert_ptr_nonnull(gpu.config.workers);
    start_backend();
}

void gpu_open(void) {
    gpu_open_device(0);
}

void gpu_restart(void) {
    stop_backend();
    start_backend();
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

void gpu_close(void) {
    stop_backend();
    pool_destroy(gpu.config.workers);
    ck_assert_int_eq(nftw(cache_dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

void *gpu_alloc(size_t bytes) {
    ck_assert_uint_lt(held_count, COUNT_OF(held));
    ASSERT_OK(gpu.ops->alloc(gpu.stream, bytes, &held[held_count].memory, &gpu.err));
    held[held_count].bytes = bytes;
    return held[held_count++].memory;
}

void *gpu_upload(const void *data, size_t bytes) {
    void *device = gpu_alloc(bytes);
    ASSERT_OK(gpu.ops->copy(gpu.stream, COPY_TO_DEVICE, device, data, bytes, false, &gpu.err));
    return device;
}

void gpu_download(void *data, const void *device, size_t bytes) {
    ASSERT_OK(gpu.ops->copy(gpu.stream, COPY_TO_HOST, data, device, bytes, false, &gpu.err));
}

void gpu_free_all(void) {
    release_held();
    gpu.ops->stream_rest(gpu.stream);
    ASSERT_OK(gpu.ops->stream_wait(gpu.stream, &gpu.err));
}

ad_status gpu_lend_context(void *context, size_t bytes, void **out, ad_error *err) {
    (void)bytes, (void)err;
    *out = context;
    return AD_OK;
}
