/* The CUDA back end's memory, copies, fences and caches. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cuda/device/divisor.h"
#include "cuda/runtime.h"
#include "fixture.h"
#include "lib/sim.h"

TEST(a_gpu_that_is_not_there_is_named) {
    backend *b;
    const backend_config config = {SIM_DEVICE_COUNT, "/nonexistent"};
    ck_assert_int_eq(arrayd_module_open(&config, &b, &gpu.err), AD_INVALID_ARGUMENT);
    ck_assert_str_eq(gpu.err.message, "there is no GPU 2; the driver shows 2.");
}

TEST(the_environment_cannot_switch_tf32_on) {
    setenv("NVIDIA_TF32_OVERRIDE", "1", true);
    gpu_open();
    ck_assert_ptr_null(getenv("NVIDIA_TF32_OVERRIDE"));
    gpu_close();
}

TEST(a_gpu_with_no_bfloat16_does_not_offer_it) {
    setenv("ARRAYD_SIM_DEVICE", "sm_75", true);
    gpu_open();
    ck_assert(!((gpu.backend->gemm_dtypes | gpu.backend->conv_dtypes) & DTYPE_BIT(AD_BFLOAT16)));
    ck_assert(gpu.backend->gemm_dtypes & gpu.backend->conv_dtypes & DTYPE_BIT(AD_FLOAT16));
    gpu_close();
}

TEST(running_out_of_memory_is_an_error_and_no_more) {
    gpu_open();
    ck_assert_uint_lt(gpu.backend->capacity, SIM_MEMORY_BYTES);
    void *memory = NULL;
    ck_assert_int_eq(gpu.ops->alloc(gpu.stream, 2 * SIM_MEMORY_BYTES, &memory, &gpu.err),
                     AD_OUT_OF_MEMORY);
    ck_assert_ptr_null(memory);
    ck_assert_int_eq(cudaGetLastError(), cudaSuccess); /* CUB would take it for its own */
    gpu_alloc(1);
    gpu_close();
}

TEST(the_pool_is_trimmed_only_when_idle) {
    gpu_open();
    gpu_alloc(1000);
    gpu_free_all();
    ck_assert(gpu.ops->trim(gpu.backend));
    ck_assert(!gpu.ops->trim(gpu.backend));
    gpu_close();
}

TEST(a_stream_uses_its_small_blocks_again_until_it_rests) {
    gpu_open();
    void *first, *second;
    ASSERT_OK(gpu.ops->alloc(gpu.stream, 1000, &first, &gpu.err));
    gpu.ops->release(gpu.stream, first, 1000);
    ASSERT_OK(gpu.ops->stream_wait(gpu.stream, &gpu.err));
    ck_assert(!gpu.ops->trim(gpu.backend)); /* the pool has not had it back */
    ASSERT_OK(gpu.ops->alloc(gpu.stream, 1000, &second, &gpu.err));
    ck_assert_ptr_eq(second, first);
    ck_assert_ptr_ne(gpu_alloc(1000), first);
    gpu.ops->release(gpu.stream, second, 1000);
    gpu_free_all();
    ck_assert(gpu.ops->trim(gpu.backend));
    gpu_close();
}

static const size_t copy_sizes[] = {1, 256 << 10, (256 << 10) + 1, 512 << 10, 1300001};

TEST_EACH(copies_of_any_size_come_back_whole, 2 * COUNT_OF(copy_sizes)) {
    gpu_open();
    const size_t bytes = copy_sizes[_i / 2];
    const bool pinned = _i % 2;
    char *host = calloc(2, bytes), *device = gpu_alloc(bytes);
    for (size_t i = 0; i < bytes; i++)
        host[i] = (char)(i % 251 + 1);
    if (pinned) ck_assert(gpu.ops->pin(gpu.backend, host, 2 * bytes));
    ASSERT_OK(gpu.ops->copy(gpu.stream, COPY_TO_DEVICE, device, host, bytes, pinned, &gpu.err));
    ASSERT_OK(
        gpu.ops->copy(gpu.stream, COPY_TO_HOST, host + bytes, device, bytes, pinned, &gpu.err));
    gpu_free_all();
    ck_assert(memcmp(host, host + bytes, bytes) == 0);
    if (pinned) gpu.ops->unpin(gpu.backend, host);
    free(host);
    gpu_close();
}

TEST(a_busy_gpu_holds_fences_back_but_not_copies) {
    gpu_open();
    fence *f;
    ASSERT_OK(gpu.ops->fence_record(gpu.stream, &f, &gpu.err));
    sim_stall(true); /* so no stage is idle */
    ck_assert(!gpu.ops->fence_passed(gpu.backend, f));
    ck_assert_int_eq(cudaGetLastError(), cudaSuccess);
    char text[6];
    gpu_download(text, gpu_upload("round", sizeof text), sizeof text);
    ck_assert_str_eq(text, "round");
    sim_stall(false);
    ck_assert(gpu.ops->fence_passed(gpu.backend, f));
    gpu.ops->fence_free(gpu.backend, f);
    gpu_close();
}

TEST(a_fault_behind_a_librarys_failure_is_reported_as_a_fault) {
    gpu_open();
    float *d = gpu_alloc(256);
    const gemm_plan g = {AD_FLOAT32, .batch = 1, 1, 1, 1, {d, false, 1}, {d, false, 1}, d + 1, 1};
    const conv_plan c = {AD_FLOAT32,     .batch = 1, 1,         1,         1,          {1, 1, 1},
                         {1, 1, 1},      {1, 1, 1},  {1, 1, 1}, {1, 1, 1}, .input = d, .weight = d,
                         .output = d + 1};
    gpu.stream->owner.scratch = gpu_lend_context;
    gpu.stream->owner.context = gpu_alloc(4096);
    ASSERT_OK(gpu.ops->gemm(gpu.stream, &g, &gpu.err));
    ASSERT_OK(gpu.ops->conv(gpu.stream, &c, &gpu.err));
    sim_fault(cudaErrorIllegalAddress, "on purpose");
    ck_assert_int_eq(gpu.ops->gemm(gpu.stream, &g, &gpu.err), AD_DEVICE_FAULT);
    ck_assert_int_eq(gpu.ops->conv(gpu.stream, &c, &gpu.err), AD_DEVICE_FAULT);
    gpu_close();
}

/* ---- Every entry may be a new thread's first call ------------------------------------------ */

typedef struct step {
    int number;
    bool worked;
} step;

static void *take_step(void *context) {
    static stream *s;
    static fence *f;
    static void *memory;
    step *now = context;
    backend *b = gpu.backend;
    ad_error *err = &gpu.err;
    ad_status status = AD_OK;
    switch (now->number) {
    case 0: status = gpu.ops->stream_open(b, &gpu.stream->owner, &s, err); break;
    case 1: status = gpu.ops->alloc(s, 8, &memory, err); break;
    case 2: status = gpu.ops->copy(s, COPY_TO_DEVICE, memory, "1234567", 8, false, err); break;
    case 3: status = gpu.ops->fence_record(s, &f, err); break;
    case 4: status = gpu.ops->stream_wait(s, err); break;
    case 5: gpu.ops->release(s, memory, 8); break;
    case 6: gpu.ops->stream_close(s); break;
    case 7: status = gpu.ops->fence_join(gpu.stream, f, err); break;
    case 8: status = gpu.ops->fence_wait(b, f, err); break;
    default:
        status = gpu.ops->fence_passed(b, f) ? AD_OK : AD_INTERNAL_ERROR;
        gpu.ops->fence_free(b, f);
    }
    now->worked = status == AD_OK && cudaGetLastError() == cudaSuccess;
    return NULL;
}

TEST(a_new_thread_uses_the_back_ends_gpu) {
    gpu_open_device(1);
    for (step now = {0}; now.number < 10; now.number++) {
        pthread_t thread;
        pthread_create(&thread, NULL, take_step, &now);
        pthread_join(thread, NULL);
        ck_assert_msg(now.worked, "step %d: %s", now.number, gpu.err.message);
    }
    gpu_close();
}

/* ---- Kernels ------------------------------------------------------------------------------- */

static ad_status launch_empty_kernel(void) {
    const kernel_spec spec = {"common.cuh", "empty", "KERNEL(empty, 32, int) {}"};
    return kernel_launch(gpu.stream, &spec, (launch_shape){1, 1}, &(int){0}, sizeof(int), &gpu.err);
}

static int cached_files(char first[PATH_MAX]) {
    glob_t found = {0};
    snprintf(first, PATH_MAX, "%s/*", gpu.config.cache_dir);
    const int count = glob(first, 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    if (count) snprintf(first, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

/* Its value, its key, its checksum, its length. */
TEST_EACH(a_restart_compiles_again_only_if_the_file_is_damaged, 4) {
    gpu_open();
    ASSERT_OK(launch_empty_kernel());
    gpu_restart();
    ASSERT_OK(launch_empty_kernel());
    ck_assert_int_eq(sim_compile_count(), 1);

    char path[PATH_MAX], byte;
    ck_assert_int_eq(cached_files(path), 1);
    const int fd = open(path, O_RDWR);
    const off_t size = lseek(fd, 0, SEEK_END), at = (off_t[]){20, size - 20, size - 1, 0}[_i];
    ck_assert_int_eq(pread(fd, &byte, 1, at), 1);
    ck_assert(_i == 3 ? ftruncate(fd, 5) == 0 : pwrite(fd, &(char){(char)~byte}, 1, at) == 1);
    close(fd);
    for (int restart = 0; restart < 2; restart++) {
        gpu_restart();
        ASSERT_OK(launch_empty_kernel());
        ck_assert_int_eq(sim_compile_count(), 2);
    }
    gpu_close();
}

TEST(a_cancelled_compile_leaves_the_kernel_to_the_next_client) {
    gpu_open();
    gpu.cancelled = true;
    ck_assert_int_eq(launch_empty_kernel(), AD_CANCELLED);
    gpu.cancelled = false;
    ASSERT_OK(launch_empty_kernel());
    gpu_close();
}

TEST(the_disk_cache_drops_what_was_used_longest_ago) {
    gpu_open();
    const disk_cache disk = {gpu.config.cache_dir, 2500};
    char data[1000] = {0}, path[PATH_MAX];
    blob value = {data, sizeof data};
    disk_cache_write(&disk, "old", value);
    cached_files(path);
    ck_assert_int_eq(utimensat(AT_FDCWD, path, (struct timespec[]){{1}, {1}}, 0), 0);
    disk_cache_write(&disk, "newer", value);
    disk_cache_write(&disk, "newest", value);
    ck_assert_int_eq(cached_files(path), 2);
    ck_assert(!disk_cache_read(&disk, "old", &value));
    ck_assert(disk_cache_read(&disk, "newer", &value));
    ck_assert_uint_eq(value.bytes, sizeof data);
    free(value.data);
    gpu_close();
}

TEST(division_by_multiplying_is_exact_below_2_to_the_31) {
    rng dice = {1};
    for (int round = 0; round < 20000; round++) {
        const int64_t d = rng_range(&dice, 1, INT32_MAX >> round % 31);
        const divisor by = divisor_of(d);
        const uint32_t n = INT32_MAX / d * d - round % 2;
        ck_assert(((uint32_t)((uint64_t)n * by.multiplier >> 32) + n) >> by.shift == n / d);
    }
}

/* ---- The cache in memory. Key 0 builds only when it is let; a negative key fails. ---------- */

static cache numbers;
static atomic_int built, destroyed;
static sem_t building, may_finish;

static ad_status build_number(const void *key, void *context, void *value, ad_error *err) {
    (void)context, (void)err;
    const int number = *(int *)value = *(const int *)key;
    if (number < 0) return AD_UNSUPPORTED;
    if (number == 0) sem_post(&building), sem_wait(&may_finish);
    built++;
    return AD_OK;
}

static void destroy_number(void *value) {
    destroyed |= 1 << *(int *)value;
}

static const cache_kind number_kind = {sizeof(int), 2, build_number, destroy_number};

static void *hold(int key) {
    void *value = NULL;
    ad_error err;
    cache_acquire(&numbers, &key, sizeof key, NULL, &value, &err);
    return value;
}

static void *use(void *key) {
    cache_release(&numbers, hold((int)(intptr_t)key));
    return NULL;
}

TEST(the_cache_evicts_the_oldest_value_that_no_one_holds) {
    cache_init(&numbers, &number_kind, NULL);
    void *held = hold(1);
    use((void *)2);
    ck_assert_ptr_null(hold(-1));
    ck_assert_int_eq(destroyed, 0);
    use((void *)3);
    ck_assert_int_eq(destroyed, 1 << 2);
    cache_release(&numbers, held);
    use((void *)1);
    use((void *)4);
    ck_assert_int_eq(destroyed, 1 << 2 | 1 << 3);
    cache_destroy(&numbers);
    ck_assert_int_eq(destroyed, 0x1e);
    ck_assert_int_eq(built, 4);
}

TEST(a_build_holds_up_only_those_who_want_its_value) {
    cache_init(&numbers, &number_kind, NULL);
    sem_init(&building, 0, 0);
    sem_init(&may_finish, 0, 0);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, use, NULL);
    sem_wait(&building);
    use((void *)1);
    ck_assert_int_eq(built, 1);
    sem_post(&may_finish);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(built, 2);
    cache_destroy(&numbers);
}
