#include "cuda/conv_graph.h"

#include <assert.h>
#include <string.h>

#include "cuda/runtime.h"

#define MAX_CANDIDATES 128
#define NOTE(name) (1U << CUDNN_NUMERICAL_NOTE_##name)

typedef cudnnBackendDescriptor_t descriptor;

/* ---- The problem --------------------------------------------------------------------------- */

/* Even padding has more engines, and a stride often leaves the difference unread. */
static int64_t even_padding_if_alike(const conv_plan *plan, int axis) {
    const int64_t reach = (plan->kernel[axis] - 1) * plan->dilation[axis] + 1;
    const int64_t slack = plan->in[axis] + 2 * plan->pad_low[axis] - reach;
    const bool alike = slack >= 0 && slack / plan->stride[axis] + 1 == plan->out[axis];
    return alike ? plan->pad_low[axis] : plan->pad_high[axis];
}

conv_problem conv_problem_of(const conv_plan *plan) {
    const bool flat =
        plan->in[0] == 1 && plan->kernel[0] == 1 && plan->out[0] == 1 && plan->pad_low[0] == 0;
    conv_problem p = {
        .dtype = plan->dtype,
        .tf32 = plan->dtype == AD_FLOAT32 && plan->precision == AD_PRECISION_TF32,
        .spatial_rank = flat ? 2 : 3,
        .dim = {[CONV_INPUT] = {plan->batch, plan->in_channels},
                [CONV_WEIGHT] = {plan->out_channels, plan->in_channels / plan->groups},
                [CONV_OUTPUT] = {plan->batch, plan->out_channels}},
        .alignment = {alignment_of(plan->input, 32), alignment_of(plan->weight, 32),
                      alignment_of(plan->output, 32)},
    };
    for (int i = 0, axis = flat; axis < 3; i++, axis++) {
        p.dim[CONV_INPUT][2 + i] = plan->in[axis];
        p.dim[CONV_WEIGHT][2 + i] = plan->kernel[axis];
        p.dim[CONV_OUTPUT][2 + i] = plan->out[axis];
        p.stride[i] = plan->stride[axis];
        p.dilation[i] = plan->dilation[axis];
        p.pad_low[i] = plan->pad_low[axis];
        p.pad_high[i] = even_padding_if_alike(plan, axis);
    }
    return p;
}

/* Transforms spread one NaN over a whole tile, and round sums that a direct method gets exactly.
 * Tensor cores take float32 as TF32. */
static unsigned forbidden_notes(const conv_problem *p) {
    const unsigned always = NOTE(DOWN_CONVERT_INPUTS) | NOTE(REDUCED_PRECISION_REDUCTION) |
                            NOTE(NONDETERMINISTIC) | NOTE(FFT) | NOTE(WINOGRAD);
    return always | (p->dtype == AD_FLOAT32 && !p->tf32 ? NOTE(TENSOR_CORE) : 0);
}

/* Enough to hold every tensor in another layout, with its channels padded. */
static int64_t workspace_limit(const conv_problem *p) {
    int64_t bytes = INT64_C(64) << 20;
    for (int tensor = 0; tensor < CONV_TENSORS; tensor++) {
        int64_t elements = 1;
        for (int axis = 0; axis < 2 + p->spatial_rank; axis++)
            elements *= p->dim[tensor][axis];
        bytes += 3 * elements * (int64_t)ad_dtype_size((ad_dtype)p->dtype);
    }
    return bytes;
}

/* ---- Descriptors. After a failure every step does nothing, so one check at the end serves. -- */

typedef struct builder {
    const cudnn_api *api;
    cudnnStatus_t status;
} builder;

static bool ok(const builder *b) {
    return b->status == CUDNN_STATUS_SUCCESS;
}

static descriptor create(builder *b, cudnnBackendDescriptorType_t type) {
    descriptor d = NULL;
    if (ok(b)) b->status = b->api->BackendCreateDescriptor(type, &d);
    return d;
}

static void destroy(builder *b, descriptor d) {
    if (d) b->api->BackendDestroyDescriptor(d);
}

static void finalize(builder *b, descriptor d) {
    if (ok(b)) b->status = b->api->BackendFinalize(d);
}

static void set(builder *b, descriptor d, cudnnBackendAttributeName_t name,
                cudnnBackendAttributeType_t type, int64_t count, const void *values) {
    if (ok(b)) b->status = b->api->BackendSetAttribute(d, name, type, count, values);
}

/* Returns how many values there are, up to `room`. */
static int64_t get(builder *b, descriptor d, cudnnBackendAttributeName_t name,
                   cudnnBackendAttributeType_t type, int64_t room, void *values) {
    int64_t count = 0;
    if (ok(b)) b->status = b->api->BackendGetAttribute(d, name, type, room, &count, values);
    return !ok(b) ? 0 : values && count > room ? room : count;
}

#define SET(b, d, name, type, count, values) \
    set(b, d, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values)
#define GET(b, d, name, type, room, values) \
    get(b, d, CUDNN_ATTR_##name, CUDNN_TYPE_##type, room, values)
#define LINK(b, d, name, other) SET(b, d, name, BACKEND_DESCRIPTOR, 1, &(other))

static descriptor keep(conv_graph *graph, descriptor d) {
    assert(graph->part_count < (int)COUNT_OF(graph->parts));
    return graph->parts[graph->part_count++] = d;
}

/* ---- The operation graph ------------------------------------------------------------------- */

static const int64_t tensor_ids[CONV_TENSORS] = {'x', 'w', 'y'};

static cudnnDataType_t data_type(int64_t dtype) {
    switch (dtype) {
    case AD_FLOAT16: return CUDNN_DATA_HALF;
    case AD_BFLOAT16: return CUDNN_DATA_BFLOAT16;
    case AD_FLOAT32: return CUDNN_DATA_FLOAT;
    default: return CUDNN_DATA_DOUBLE;
    }
}

static descriptor make_tensor(builder *b, const conv_problem *p, int tensor) {
    const int64_t rank = 2 + p->spatial_rank;
    int64_t strides[5];
    for (int64_t axis = rank - 1, stride = 1; axis >= 0; stride *= p->dim[tensor][axis--])
        strides[axis] = stride;
    const cudnnDataType_t type = data_type(p->dtype);

    descriptor d = create(b, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    SET(b, d, TENSOR_DATA_TYPE, DATA_TYPE, 1, &type);
    SET(b, d, TENSOR_DIMENSIONS, INT64, rank, p->dim[tensor]);
    SET(b, d, TENSOR_STRIDES, INT64, rank, strides);
    SET(b, d, TENSOR_UNIQUE_ID, INT64, 1, &tensor_ids[tensor]);
    SET(b, d, TENSOR_BYTE_ALIGNMENT, INT64, 1, &p->alignment[tensor]);
    finalize(b, d);
    return d;
}

static descriptor make_convolution(builder *b, const conv_problem *p) {
    const cudnnDataType_t compute = p->dtype == AD_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    descriptor d = create(b, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    SET(b, d, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &compute);
    SET(b, d, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1, &mode);
    SET(b, d, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &p->spatial_rank);
    SET(b, d, CONVOLUTION_PRE_PADDINGS, INT64, p->spatial_rank, p->pad_low);
    SET(b, d, CONVOLUTION_POST_PADDINGS, INT64, p->spatial_rank, p->pad_high);
    SET(b, d, CONVOLUTION_DILATIONS, INT64, p->spatial_rank, p->dilation);
    SET(b, d, CONVOLUTION_FILTER_STRIDES, INT64, p->spatial_rank, p->stride);
    finalize(b, d);
    return d;
}

static descriptor make_operation(builder *b, const conv_problem *p, conv_graph *graph) {
    descriptor x = keep(graph, make_tensor(b, p, CONV_INPUT));
    descriptor w = keep(graph, make_tensor(b, p, CONV_WEIGHT));
    descriptor y = keep(graph, make_tensor(b, p, CONV_OUTPUT));
    descriptor convolution = keep(graph, make_convolution(b, p));

    descriptor d = create(b, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
    LINK(b, d, OPERATION_CONVOLUTION_FORWARD_X, x);
    LINK(b, d, OPERATION_CONVOLUTION_FORWARD_W, w);
    LINK(b, d, OPERATION_CONVOLUTION_FORWARD_Y, y);
    LINK(b, d, OPERATION_CONVOLUTION_FORWARD_CONV_DESC, convolution);
    if (p->dtype == AD_FLOAT64) {
        SET(b, d, OPERATION_CONVOLUTION_FORWARD_ALPHA, DOUBLE, 1, &(double){1});
        SET(b, d, OPERATION_CONVOLUTION_FORWARD_BETA, DOUBLE, 1, &(double){0});
    } else {
        SET(b, d, OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, 1, &(float){1});
        SET(b, d, OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, 1, &(float){0});
    }
    finalize(b, d);
    return d;
}

/* ---- Choosing an engine: the first that cuDNN suggests and that keeps our promises ---------- */

typedef struct engine_search {
    const conv_target *target;
    const conv_problem *problem;
    descriptor device; /* only without a handle */
    descriptor operations;
    conv_graph *graph;
} engine_search;

static unsigned notes_of(builder *b, descriptor config) {
    descriptor engine = create(b, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    GET(b, config, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &engine);
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    const int64_t count =
        GET(b, engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, COUNT_OF(notes), notes);
    destroy(b, engine);
    unsigned bits = 0;
    for (int64_t i = 0; i < count; i++)
        bits |= 1U << notes[i];
    return bits;
}

/* Any failure here speaks of this candidate alone. */
static bool try_candidate(const engine_search *search, descriptor config) {
    builder *b = &(builder){search->target->api};
    if (notes_of(b, config) & forbidden_notes(search->problem)) return false;

    descriptor plan = create(b, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    if (search->device)
        LINK(b, plan, EXECUTION_PLAN_DEVICEPROP, search->device);
    else
        SET(b, plan, EXECUTION_PLAN_HANDLE, HANDLE, 1, &search->target->handle);
    LINK(b, plan, EXECUTION_PLAN_ENGINE_CONFIG, config);
    finalize(b, plan);
    int64_t bytes = 0;
    GET(b, plan, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &bytes);
    if (!ok(b) || bytes > workspace_limit(search->problem)) {
        destroy(b, plan);
        return false;
    }
    keep(search->graph, config);
    search->graph->plan = keep(search->graph, plan);
    search->graph->workspace_bytes = (size_t)bytes;
    return true;
}

static cudnnStatus_t try_heuristic(const engine_search *search, cudnnBackendHeurMode_t mode) {
    builder *b = &(builder){search->target->api};
    descriptor heuristic = keep(search->graph, create(b, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR));
    LINK(b, heuristic, ENGINEHEUR_OPERATION_GRAPH, search->operations);
    SET(b, heuristic, ENGINEHEUR_MODE, HEUR_MODE, 1, &mode);
    if (search->device) LINK(b, heuristic, ENGINEHEUR_DEVICEPROP, search->device);
    finalize(b, heuristic);

    descriptor configs[MAX_CANDIDATES];
    int64_t room = GET(b, heuristic, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, 0, NULL);
    if (room > MAX_CANDIDATES) room = MAX_CANDIDATES;
    for (int64_t i = 0; i < room; i++)
        configs[i] = create(b, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    const int64_t count =
        room ? GET(b, heuristic, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, room, configs) : 0;
    for (int64_t i = 0; i < room; i++)
        if (i >= count || search->graph->plan || !try_candidate(search, configs[i]))
            destroy(b, configs[i]);
    return b->status;
}

ad_status conv_graph_build(const conv_target *target, const conv_problem *problem, conv_graph *out,
                           ad_error *err) {
    builder *b = &(builder){target->api};
    *out = (conv_graph){target->api};
    engine_search search = {target, problem, .graph = out};
    if (!target->handle) {
        search.device = keep(out, create(b, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR));
        SET(b, search.device, DEVICEPROP_JSON_REPRESENTATION, CHAR,
            (int64_t)strlen(target->description) + 1, target->description);
        finalize(b, search.device);
    }

    descriptor operation = keep(out, make_operation(b, problem, out));
    search.operations = keep(out, create(b, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR));
    LINK(b, search.operations, OPERATIONGRAPH_OPS, operation);
    if (target->handle)
        SET(b, search.operations, OPERATIONGRAPH_HANDLE, HANDLE, 1, &target->handle);
    finalize(b, search.operations);

    if (ok(b)) {
        try_heuristic(&search, CUDNN_HEUR_MODE_A);
        if (!out->plan) b->status = try_heuristic(&search, CUDNN_HEUR_MODE_FALLBACK);
    }
    if (out->plan) return AD_OK;
    conv_graph_destroy(out);
    TRY(cudnn_check(b->api, b->status, "planning a convolution", err));
    return fail(
        err, AD_UNSUPPORTED,
        "cuDNN has no engine for this convolution that is repeatable and keeps its precision");
}

void conv_graph_destroy(conv_graph *graph) {
    while (graph->part_count > 0)
        destroy(&(builder){graph->api}, graph->parts[--graph->part_count]);
}

ad_status conv_graph_run(const conv_graph *graph, cudnnHandle_t handle, const conv_plan *plan,
                         void *workspace_memory, ad_error *err) {
    const void *const pointers[CONV_TENSORS] = {plan->input, plan->weight, plan->output};
    builder *b = &(builder){graph->api};
    descriptor pack = create(b, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    SET(b, pack, VARIANT_PACK_UNIQUE_IDS, INT64, CONV_TENSORS, tensor_ids);
    SET(b, pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, CONV_TENSORS, pointers);
    SET(b, pack, VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace_memory);
    finalize(b, pack);
    if (ok(b)) b->status = b->api->BackendExecute(handle, graph->plan, pack);
    destroy(b, pack);
    return cudnn_check(b->api, b->status, "convolving", err);
}
