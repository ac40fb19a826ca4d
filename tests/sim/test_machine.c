/* The simulator itself: its warps and barriers behave as CUDA's do, and each of its checks can
 * fail.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cuda/kernel.h"
#include "fixture.h"
#include "lib/sim.h"

#define SLOTS 128

static uint32_t results[SLOTS];

/* Launches `body`, which sees its thread as t and SLOTS words of device memory as p.out. */
static ad_status launch_body(const char *body, launch_shape shape, uint32_t *out) {
    char prelude[1024];
    snprintf(prelude, sizeof prelude,
             "typedef struct { u32 *out; } params;\n"
             "KERNEL(probe, 256, params) { const u32 t = threadIdx.x; %s }",
             body);
    const kernel_spec spec = {"common.cuh", "probe", prelude};
    return kernel_launch(gpu.stream, &spec, shape, &out, sizeof out, &gpu.err);
}

static ad_status run(const char *body, launch_shape shape) {
    uint32_t *out;
    TRY(gpu.ops->alloc(gpu.stream, sizeof results, (void **)&out, &gpu.err));
    ad_status status = launch_body(body, shape, out);
    if (status == AD_OK)
        status =
            gpu.ops->copy(gpu.stream, COPY_TO_HOST, results, out, sizeof results, false, &gpu.err);
    gpu.ops->release(gpu.stream, out, sizeof results);
    gpu.ops->stream_rest(gpu.stream); /* guards are checked when memory is freed */
    return status == AD_OK ? gpu.ops->stream_wait(gpu.stream, &gpu.err) : status;
}

static const launch_shape two_warps = {1, 64};

/* Each pair must agree in every thread. */
static const char *const identities[][2] = {
    {"__shfl_sync(~0U, t, 5)", "t / 32 * 32 + 5"},
    {"__shfl_sync(~0U, t, 9, 8)", "t / 8 * 8 + 1"},
    {"__shfl_up_sync(~0U, t, 3, 16)", "t % 16 < 3 ? t : t - 3"},
    {"__shfl_down_sync(~0U, t, 3)", "t % 32 > 28 ? t : t + 3"},
    {"__shfl_xor_sync(~0U, (u64)t << 32, 6) >> 32", "t ^ 6"},
    {"t & 1 ? __shfl_sync(0xaaaaaaaa, t, 1) : __shfl_sync(0x55555555, t, 2)",
     "t / 32 * 32 + 2 - t % 2"},
    {"__ballot_sync(~0U, t % 4 == 1)", "0x22222222"},
    {"__match_any_sync(~0U, t / 4)", "15U << t % 32 / 4 * 4"},
    {"__syncthreads_count(t < 40)", "40"},
    {"__popc(t * 0x01010101) + __clz(0) + __ffs(8)", "4 * __popcll(t) + 36"},
};

TEST_EACH(warp_operations_give_cudas_values, COUNT_OF(identities)) {
    gpu_open();
    char body[256];
    snprintf(body, sizeof body, "p.out[t] = %s; p.out[64 + t] = %s;", identities[_i][0],
             identities[_i][1]);
    ASSERT_OK(run(body, two_warps));
    ck_assert_mem_eq(results, results + 64, 64 * sizeof *results);
    gpu_close();
}

static bool is_right_in_both_orders(const char *body, launch_shape shape) {
    bool right = true;
    for (int reverse = 0; reverse < 2; reverse++) {
        setenv("ARRAYD_SIM_ORDER", reverse ? "reverse" : "forward", true);
        ASSERT_OK(run(body, shape));
        right &= results[0] == 7;
    }
    return right;
}

TEST(a_missing_barrier_shows_in_one_of_the_orders) {
    gpu_open();
#define HAND_OVER(reader, barrier) \
    "SHARED(u32, s, 1); if (t == 0) s[0] = 7; " barrier "; if (t == " reader ") p.out[0] = s[0];"
    ck_assert(is_right_in_both_orders(HAND_OVER("40", "__syncthreads()"), two_warps));
    ck_assert(!is_right_in_both_orders(HAND_OVER("40", "__syncwarp()"), two_warps));
    ck_assert(is_right_in_both_orders(HAND_OVER("9", "__syncwarp()"), two_warps));
    ck_assert(!is_right_in_both_orders(HAND_OVER("9", ""), two_warps));
    ck_assert(!is_right_in_both_orders("p.out[0] = 6 + blockIdx.x;", (launch_shape){2, 1}));
    gpu_close();
}

TEST(fresh_memory_is_garbage_in_every_block) {
    gpu_open();
    ASSERT_OK(run("SHARED(u32, s, 1); DYNAMIC_SHARED(u32, d); p.out[blockIdx.x] = s[0];"
                  "p.out[2 + blockIdx.x] = d[0]; s[0] = d[0] = 0;",
                  (launch_shape){2, 1, 4}));
    for (int i = 0; i < 5; i++)
        ck_assert_uint_gt(results[i], 1 << 24);
    gpu_close();
}

static const struct {
    const char *body;
    launch_shape shape;
    ad_status status;
} refusals[] = {
    {"if (t < 40) __syncthreads();", {1, 64}, AD_DEVICE_FAULT},
    {"if (t < 32) __syncthreads(); else __syncthreads();", {1, 64}, AD_DEVICE_FAULT},
    {"if (t) __syncwarp(); __syncthreads();", {1, 64}, AD_DEVICE_FAULT},
    {"__syncwarp(1);", {1, 64}, AD_DEVICE_FAULT},
    {"SHARED(u8, s, 49153);", {1, 1}, AD_DEVICE_FAULT},
    {"SHARED(u8, s, 16);", {1, 1, 227 << 10}, AD_DEVICE_FAULT},
    {"", {1, 1, (227 << 10) + 1}, AD_INTERNAL_ERROR},
    {"", {1, 257}, AD_INTERNAL_ERROR},
    {"", {1, 0}, AD_INTERNAL_ERROR},
    {"undeclared();", {1, 1}, AD_INTERNAL_ERROR},
};

TEST_EACH(what_a_gpu_would_not_run_is_refused, COUNT_OF(refusals)) {
    setenv("ARRAYD_SIM_DEVICE", "sm_90", true);
    gpu_open();
    ck_assert_int_eq(run(refusals[_i].body, refusals[_i].shape), refusals[_i].status);
    const bool lost = refusals[_i].status == AD_DEVICE_FAULT;
    ck_assert_int_eq(run("", (launch_shape){1, 256, 227 << 10}), lost ? AD_DEVICE_FAULT : AD_OK);
    gpu_close();
}

/* The first is sound. A sanitizer or a trap ends the process; a guard gives a fault. */
static const char *const accesses[] = {
    "p.out[127] = 0;",
    "p.out[128] = 0;",
    "SHARED(u32, s, 3); s[3 + t] = 0;",
    "DYNAMIC_SHARED(u32, s); s[2] = 0;",
    "*(uint4 *)(p.out + 1) = make_uint4(1, 2, 3, 4);",
    "p.out[8] = ((uint2 *)(p.out + 1))->x;",
};

TEST_EACH(stray_and_misaligned_accesses_are_caught, COUNT_OF(accesses)) {
    const pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO);
        gpu_open();
        const ad_status status = run(accesses[_i], (launch_shape){1, 1, 8});
        gpu_close();
        _exit(status == AD_DEVICE_FAULT);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status != 0, _i != 0);
}

TEST(a_stream_is_refused_on_a_thread_with_another_device) {
    gpu_open_device(1);
    cudaStream_t handle = cuda_stream_of(gpu.stream);
    ck_assert_int_eq(cudaStreamQuery(handle), cudaSuccess);
    cudaSetDevice(0);
    ck_assert_int_eq(cudaStreamQuery(handle), cudaErrorInvalidResourceHandle);
    gpu_close();
}
