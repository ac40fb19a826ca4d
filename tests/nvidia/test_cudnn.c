/* The real cuDNN builds our graphs into plans, given only a description of the GPU. */
#include "cuda/conv_graph.h"
#include "dry_run.h"

/* Written from the data sheets; tests/gpu/probe prints a real one. */
#define DESCRIPTION(version, multiprocessors, shared, threads)                                  \
    "{\"deviceVer\":" #version ",\"multiProcessorCount\":" #multiprocessors ",\"warpSize\":32," \
    "\"maxSharedMemoryPerBlock\":49152,\"maxSharedMemoryPerBlockOptin\":" #shared ","           \
    "\"reservedSharedMemoryPerBlock\":1024,\"maxRegistersPerSM\":65536,\"maxCtasPerSM\":32,"    \
    "\"maxThreadsPerBlock\":1024,\"maxBlockSize\":[1024,1024,64],"                              \
    "\"maxThreadsPerSM\":" #threads ",\"regsPerBlock\":65536,"                                  \
    "\"maxGridSize\":[2147483647,65535,65535],\"totalGlobalMem\":85000000000,"                  \
    "\"pciDeviceId\":0,\"isTccDriver\":0,\"supportCoopLaunch\":1,\"smClockRateKHz\":1980000,"   \
    "\"memClockRateKHz\":2619000,\"l2CacheSize\":52428800,\"cudaDeviceId\":0,"                  \
    "\"memoryBusWidth\":5120,\"oversizedSharedMemoryPerBlock\":0,"                              \
    "\"driverVer\":13000,\"deviceName\":\"described\"}"

static const char *const descriptions[DRY_RUN_DEVICES] = {DESCRIPTION(750, 40, 65536, 1024),
                                                          DESCRIPTION(900, 132, 232448, 2048)};

#define ROUNDS 150

static cudnn_api api;
static ad_error err;

static ad_status plan_for(int device, conv_plan *p) {
    for (int i = 0; i < 3; i++) {
        const int64_t reach = (p->kernel[i] - 1) * p->dilation[i] + 1;
        p->out[i] = (p->in[i] + p->pad_low[i] + p->pad_high[i] - reach) / p->stride[i] + 1;
    }
    const conv_problem problem = conv_problem_of(p);
    conv_graph graph;
    TRY(conv_graph_build(&(conv_target){&api, NULL, descriptions[device]}, &problem, &graph, &err));
    conv_graph_destroy(&graph);
    return AD_OK;
}

static void assert_planned(int device, conv_plan *p) {
    ck_assert_msg(plan_for(device, p) == AD_OK,
                  "%s: %s, channels %d to %d in %d groups, input %s, kernel %s, stride %s, "
                  "dilation %s, padding %s %s",
                  err.message, ad_dtype_name(p->dtype), (int)p->in_channels, (int)p->out_channels,
                  (int)p->groups, shape_text(3, p->in).text, shape_text(3, p->kernel).text,
                  shape_text(3, p->stride).text, shape_text(3, p->dilation).text,
                  shape_text(3, p->pad_low).text, shape_text(3, p->pad_high).text);
}

static conv_plan random_plan(rng *dice, ad_dtype dtype, int spatial_rank) {
    const int64_t groups = rng_range(dice, 1, 3);
    char *const memory = DRY_RUN_MEMORY + rng_range(dice, 0, 1) * ad_dtype_size(dtype);
    conv_plan p = {dtype,
                   (ad_precision)rng_range(dice, AD_PRECISION_FULL, AD_PRECISION_TF32),
                   .batch = rng_range(dice, 1, 3),
                   .in_channels = groups * rng_range(dice, 1, 8),
                   .out_channels = groups * rng_range(dice, 1, 8),
                   .groups = groups,
                   .input = memory,
                   .weight = memory,
                   .output = memory};
    for (int i = 0; i < 3; i++) {
        const int64_t real = i >= 3 - spatial_rank;
        p.kernel[i] = rng_range(dice, 1, 1 + 4 * real);
        p.stride[i] = rng_range(dice, 1, 1 + 3 * real);
        p.dilation[i] = rng_range(dice, 1, 1 + 2 * real);
        p.pad_low[i] = rng_range(dice, 0, 5 * real);
        p.pad_high[i] = rng_range(dice, 0, 5 * real);
        const int64_t least = (p.kernel[i] - 1) * p.dilation[i] + 1 - p.pad_low[i] - p.pad_high[i];
        p.in[i] = (least > 1 ? least : 1) + rng_range(dice, 0, 12 * real);
    }
    return p;
}

static const ad_dtype dtypes[] = {AD_FLOAT16, AD_FLOAT32, AD_FLOAT64, AD_BFLOAT16};

TEST_EACH(every_dtype_rank_and_geometry_gets_a_plan, DRY_RUN_DEVICES) {
    ck_assert_msg(cudnn_load(&api, &err) == AD_OK, "%s", err.message);
    const uint32_t offered = cuda_float_dtypes((cuda_backend *)dry_run_stream(_i)->backend);
    rng dice = {_i};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        for (int round = 0; round < ROUNDS && offered & DTYPE_BIT(dtypes[i]); round++) {
            conv_plan p = random_plan(&dice, dtypes[i], round % 3 + 1);
            assert_planned(_i, &p);
        }
}

TEST(large_convolutions_get_plans) {
    ck_assert_msg(cudnn_load(&api, &err) == AD_OK, "%s", err.message);
#define SHAPE(n, c, o, g, h, w, kh, kw, s, pad)                                      \
    {                                                                                \
        .batch = n, c, o, g, {1, h, w}, {1, kh, kw}, .stride = {1, s, s}, {1, 1, 1}, \
        {0, pad, pad}, {                                                             \
            0, pad, pad                                                              \
        }                                                                            \
    }
    conv_plan plans[] = {
        SHAPE(1, 3, 64, 1, 224, 224, 7, 7, 2, 3),       SHAPE(64, 256, 256, 1, 56, 56, 3, 3, 1, 1),
        SHAPE(32, 512, 512, 512, 14, 14, 3, 3, 1, 1),   SHAPE(1, 1, 1, 1, 46000, 46000, 5, 5, 1, 2),
        SHAPE(1, 1, 1, 1, 1, 100000000, 1, 1025, 1, 0), SHAPE(1000000, 2, 2, 1, 4, 4, 3, 3, 1, 0),
    };
    for (size_t i = 0; i < COUNT_OF(plans) * COUNT_OF(dtypes); i++) {
        conv_plan *p = &plans[i / COUNT_OF(dtypes)];
        p->dtype = dtypes[i % COUNT_OF(dtypes)];
        assert_planned(1, p);
    }
}

TEST(a_convolution_with_no_engine_is_refused) {
    ck_assert_msg(cudnn_load(&api, &err) == AD_OK, "%s", err.message);
    conv_plan p = random_plan(&(rng){0}, AD_BFLOAT16, 2);
    ck_assert_int_eq(plan_for(0, &p), AD_UNSUPPORTED);
}

static int executions;

static cudnnStatus_t count_execution(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                     cudnnBackendDescriptor_t pack) {
    executions += !handle && plan && pack;
    return CUDNN_STATUS_SUCCESS;
}

TEST(the_arguments_of_a_run_are_accepted_with_or_without_a_workspace) {
    ck_assert_msg(cudnn_load(&api, &err) == AD_OK, "%s", err.message);
    api.BackendExecute = count_execution;
    const conv_graph graph = {&api, .plan = &api};
    const conv_plan p = random_plan(&(rng){0}, AD_FLOAT32, 2);
    ck_assert_int_eq(conv_graph_run(&graph, NULL, &p, NULL, &err), AD_OK);
    ck_assert_int_eq(conv_graph_run(&graph, NULL, &p, DRY_RUN_MEMORY, &err), AD_OK);
    ck_assert_int_eq(executions, 2);
}
