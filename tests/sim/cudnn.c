/* cuDNN's backend API for one forward convolution, naively. Ahead of an honest engine it offers
 * others whose numerical notes are true, so a caller that ignores the notes gets wrong values. It
 * refuses a handle or a plan that two threads use at once. */
#include <cudnn_graph.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "lib/number.h"
#include "lib/sim.h"

#define WORKSPACE_BYTES 512

#define REQUIRE(condition) \
    if (!(condition)) return CUDNN_STATUS_BAD_PARAM

struct cudnnContext {
    int device;
    cudaStream_t stream;
    atomic_bool busy;
};

typedef struct attribute {
    cudnnBackendAttributeName_t name;
    int64_t count;
    union {
        int64_t integers[5];
        void *pointers[5];
        int enumerator;
        float single;
        double wide;
    };
} attribute;

typedef struct object {
    cudnnBackendDescriptorType_t type;
    bool finalized;
    atomic_bool busy;
    int engine;
    int attribute_count;
    attribute attributes[8];
} object;

/* Each engine has one note. */
static const cudnnBackendNumericalNote_t engines[] = {
    CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
    CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS,
    CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
    CUDNN_NUMERICAL_NOTE_FFT,
    CUDNN_NUMERICAL_NOTE_WINOGRAD,
    CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
    CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP,
};
#define ENGINE_COUNT 7
#define TENSOR_CORE_ENGINE                                                \
    5 /* those before it are simply wrong; only the fallback list goes on \
       */

/* ---- Handles and attributes ---------------------------------------------------------------- */

size_t cudnnGetVersion(void) {
    return CUDNN_VERSION;
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
    return status == CUDNN_STATUS_BAD_PARAM ? "bad parameter" : "simulated error";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    *handle = calloc(1, sizeof **handle);
    if (!*handle) return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    (*handle)->device = sim_current_device();
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    free(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
    REQUIRE(!handle->busy);
    handle->stream = streamId;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor) {
    object *o = *descriptor = calloc(1, sizeof *o);
    if (!o) return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    o->type = descriptorType;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
    free(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void *arrayOfElements) {
    object *o = descriptor;
    REQUIRE(!o->finalized && o->attribute_count < 8 && elementCount >= 1 && elementCount <= 5);
    if (attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR)
        REQUIRE((*(object *const *)arrayOfElements)->finalized);
    const bool wide = attributeType == CUDNN_TYPE_INT64 || attributeType == CUDNN_TYPE_DOUBLE ||
                      attributeType == CUDNN_TYPE_VOID_PTR || attributeType == CUDNN_TYPE_HANDLE ||
                      attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR;
    attribute *added = &o->attributes[o->attribute_count++];
    *added = (attribute){attributeName, elementCount};
    memcpy(added->integers, arrayOfElements, elementCount * (wide ? 8 : 4));
    return CUDNN_STATUS_SUCCESS;
}

/* One that was never set has a count of 0 and reads as zeros. */
static const attribute *find(const object *o, cudnnBackendAttributeName_t name) {
    static const attribute unset;
    for (int i = 0; o && i < o->attribute_count; i++)
        if (o->attributes[i].name == name) return &o->attributes[i];
    return &unset;
}

#define ATTRIBUTE(o, name) find(o, CUDNN_ATTR_##name)
#define LINKED(o, name) ((object *)ATTRIBUTE(o, name)->pointers[0])

/* ---- The convolution, always with three spatial axes --------------------------------------- */

typedef struct tensor {
    cudaDataType type;
    int64_t id, alignment, elements;
    int64_t dim[5];
} tensor;

typedef struct convolution {
    tensor x, w, y;
    int64_t stride[3], dilation[3], pad_low[3];
} convolution;

static cudnnStatus_t read_tensor(const object *o, int64_t spatial, tensor *t) {
    const attribute *dim = ATTRIBUTE(o, TENSOR_DIMENSIONS), *stride = ATTRIBUTE(o, TENSOR_STRIDES);
    REQUIRE(dim->count == 2 + spatial && stride->count == dim->count);
    *t = (tensor){.id = ATTRIBUTE(o, TENSOR_UNIQUE_ID)->integers[0],
                  .alignment = ATTRIBUTE(o, TENSOR_BYTE_ALIGNMENT)->integers[0],
                  .elements = 1,
                  .dim = {1, 1, 1, 1, 1}};
    switch (ATTRIBUTE(o, TENSOR_DATA_TYPE)->enumerator) {
    case CUDNN_DATA_HALF: t->type = CUDA_R_16F; break;
    case CUDNN_DATA_BFLOAT16: t->type = CUDA_R_16BF; break;
    case CUDNN_DATA_FLOAT: t->type = CUDA_R_32F; break;
    case CUDNN_DATA_DOUBLE: t->type = CUDA_R_64F; break;
    default: return CUDNN_STATUS_BAD_PARAM;
    }
    for (int64_t axis = dim->count - 1; axis >= 0; axis--) {
        REQUIRE(dim->integers[axis] >= 1 && stride->integers[axis] == t->elements);
        t->dim[axis < 2 ? axis : axis + 3 - spatial] = dim->integers[axis];
        t->elements *= dim->integers[axis];
    }
    REQUIRE(t->elements <= INT32_MAX && t->alignment >= (int64_t)number_bytes(t->type));
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t read_convolution(const object *op, convolution *c) {
    const object *desc = LINKED(op, OPERATION_CONVOLUTION_FORWARD_CONV_DESC);
    const int64_t spatial = ATTRIBUTE(desc, CONVOLUTION_SPATIAL_DIMS)->integers[0];
    REQUIRE(spatial == 2 || spatial == 3);
    *c = (convolution){.stride = {1}, .dilation = {1}};
    REQUIRE(!read_tensor(LINKED(op, OPERATION_CONVOLUTION_FORWARD_X), spatial, &c->x));
    REQUIRE(!read_tensor(LINKED(op, OPERATION_CONVOLUTION_FORWARD_W), spatial, &c->w));
    REQUIRE(!read_tensor(LINKED(op, OPERATION_CONVOLUTION_FORWARD_Y), spatial, &c->y));
    REQUIRE(c->w.type == c->x.type && c->y.type == c->x.type);
    REQUIRE(c->y.dim[0] == c->x.dim[0] && c->y.dim[1] == c->w.dim[0]);
    REQUIRE(c->x.dim[1] % c->w.dim[1] == 0 && c->w.dim[0] % (c->x.dim[1] / c->w.dim[1]) == 0);

    const bool wide = c->x.type == CUDA_R_64F;
    const attribute *alpha = ATTRIBUTE(op, OPERATION_CONVOLUTION_FORWARD_ALPHA);
    const attribute *beta = ATTRIBUTE(op, OPERATION_CONVOLUTION_FORWARD_BETA);
    REQUIRE((wide ? alpha->wide : alpha->single) == 1 && beta->count == 1 && beta->wide == 0);
    REQUIRE(ATTRIBUTE(desc, CONVOLUTION_COMP_TYPE)->enumerator ==
            (wide ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT));
    REQUIRE(ATTRIBUTE(desc, CONVOLUTION_CONV_MODE)->enumerator == CUDNN_CROSS_CORRELATION);

    for (int64_t i = 0, axis = 3 - spatial; i < spatial; i++, axis++) {
        const int64_t high = ATTRIBUTE(desc, CONVOLUTION_POST_PADDINGS)->integers[i];
        c->pad_low[axis] = ATTRIBUTE(desc, CONVOLUTION_PRE_PADDINGS)->integers[i];
        c->stride[axis] = ATTRIBUTE(desc, CONVOLUTION_FILTER_STRIDES)->integers[i];
        c->dilation[axis] = ATTRIBUTE(desc, CONVOLUTION_DILATIONS)->integers[i];
        REQUIRE(high >= 0 && c->pad_low[axis] >= 0 && c->stride[axis] > 0 && c->dilation[axis] > 0);
        const int64_t slack = c->x.dim[2 + axis] + c->pad_low[axis] + high - 1 -
                              (c->w.dim[2 + axis] - 1) * c->dilation[axis];
        REQUIRE(slack >= 0 && c->y.dim[2 + axis] == slack / c->stride[axis] + 1);
    }
    return CUDNN_STATUS_SUCCESS;
}

static void unravel(const tensor *t, int64_t flat, int64_t index[5]) {
    for (int axis = 4; axis >= 0; flat /= t->dim[axis--])
        index[axis] = flat % t->dim[axis];
}

static double convolve_at(const convolution *c, const void *x, const void *w, int64_t flat,
                          bool tf32) {
    int64_t out[5];
    unravel(&c->y, flat, out);
    const int64_t taps = c->w.elements / c->w.dim[0], groups = c->x.dim[1] / c->w.dim[1];
    const int64_t first_channel = out[1] / (c->w.dim[0] / groups) * c->w.dim[1];
    double sum = 0;
    int64_t k[5] = {0};
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t at = out[0] * c->x.dim[1] + first_channel + k[1];
        bool inside = true;
        for (int i = 0; i < 3; i++) {
            const int64_t in =
                out[2 + i] * c->stride[i] + k[2 + i] * c->dilation[i] - c->pad_low[i];
            inside &= in >= 0 && in < c->x.dim[2 + i];
            at = at * c->x.dim[2 + i] + in;
        }
        sum += (inside ? number_load(c->x.type, x, at, tf32).re : 0) *
               number_load(c->w.type, w, out[1] * taps + tap, tf32).re;
        for (int axis = 4; axis > 0 && ++k[axis] == c->w.dim[axis]; axis--)
            k[axis] = 0;
    }
    return sum;
}

/* ---- From a graph to a plan ---------------------------------------------------------------- */

static bool is_on_this_device(const attribute *handle) {
    return handle->count && ((cudnnHandle_t)handle->pointers[0])->device == sim_current_device();
}

static cudnnStatus_t read_config(const object *config, convolution *c) {
    return read_convolution(LINKED(LINKED(config, ENGINEHEUR_OPERATION_GRAPH), OPERATIONGRAPH_OPS),
                            c);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
    object *o = descriptor;
    convolution c;
    if (o->type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
        REQUIRE(!read_convolution(o, &c));
    if (o->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
        REQUIRE(is_on_this_device(ATTRIBUTE(o, OPERATIONGRAPH_HANDLE)));
    if (o->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
        REQUIRE(is_on_this_device(ATTRIBUTE(o, EXECUTION_PLAN_HANDLE)));
        REQUIRE(!read_config(LINKED(o, EXECUTION_PLAN_ENGINE_CONFIG), &c));
        if (c.x.type == CUDA_R_16BF && sim_architecture() < 80) return CUDNN_STATUS_NOT_SUPPORTED;
    }
    o->finalized = true;
    return CUDNN_STATUS_SUCCESS;
}

/* A candidate is a copy of the heuristic, and so leads to the graph. */
static int64_t list_candidates(const object *heuristic, int64_t room, object *const *configs) {
    const bool all = ATTRIBUTE(heuristic, ENGINEHEUR_MODE)->enumerator == CUDNN_HEUR_MODE_FALLBACK;
    const int count = all ? ENGINE_COUNT : TENSOR_CORE_ENGINE + 1;
    for (int i = 0; i < count && i < room; i++) {
        memcpy(configs[i], heuristic, sizeof *heuristic);
        configs[i]->type = CUDNN_BACKEND_ENGINECFG_DESCRIPTOR;
        configs[i]->engine = i;
    }
    return count;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements) {
    const object *o = descriptor;
    REQUIRE(o->finalized);
    *elementCount = 1;
    switch (attributeName) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS:
        *elementCount = list_candidates(o, requestedElementCount, arrayOfElements);
        break;
    case CUDNN_ATTR_ENGINECFG_ENGINE:
        (*(object **)arrayOfElements)->engine = o->engine;
        (*(object **)arrayOfElements)->finalized = true;
        break;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
        REQUIRE(attributeType == CUDNN_TYPE_NUMERICAL_NOTE);
        *(cudnnBackendNumericalNote_t *)arrayOfElements = engines[o->engine];
        break;
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
        *(int64_t *)arrayOfElements = WORKSPACE_BYTES;
        break;
    default: return CUDNN_STATUS_NOT_SUPPORTED;
    }
    return CUDNN_STATUS_SUCCESS;
}

/* NULL unless the pack gives the tensor device memory of its size and alignment. */
static void *memory_of(const object *pack, const tensor *t) {
    const attribute *ids = ATTRIBUTE(pack, VARIANT_PACK_UNIQUE_IDS);
    for (int64_t i = 0; i < ids->count; i++) {
        void *data = ATTRIBUTE(pack, VARIANT_PACK_DATA_POINTERS)->pointers[i];
        if (ids->integers[i] == t->id && (uintptr_t)data % t->alignment == 0 &&
            sim_is_device_memory(data, t->elements * number_bytes(t->type)))
            return data;
    }
    return NULL;
}

typedef struct convolution_work {
    convolution c;
    const void *x, *w;
    void *y;
    int engine;
} convolution_work;

static void run_convolution(const void *arguments) {
    const convolution_work *work = arguments;
    for (int64_t i = 0; i < work->c.y.elements; i++) {
        const double sum =
            convolve_at(&work->c, work->x, work->w, i, work->engine == TENSOR_CORE_ENGINE);
        number_store(work->c.y.type, work->y, i,
                     c128_from_f64(work->engine < TENSOR_CORE_ENGINE ? NAN : sum));
    }
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
    if (sim_check_stream(handle->stream) != cudaSuccess) return CUDNN_STATUS_EXECUTION_FAILED;
    object *plan = executionPlan;
    const object *pack = variantPack, *config = LINKED(plan, EXECUTION_PLAN_ENGINE_CONFIG);
    convolution c;
    REQUIRE(plan->finalized && pack->finalized && !read_config(config, &c));
    const void *x = memory_of(pack, &c.x), *w = memory_of(pack, &c.w);
    void *y = memory_of(pack, &c.y);
    REQUIRE(x && w && y && handle->device == sim_current_device());
    REQUIRE(sim_is_device_memory(LINKED(pack, VARIANT_PACK_WORKSPACE), WORKSPACE_BYTES));

    REQUIRE(!atomic_exchange(&handle->busy, true) && !atomic_exchange(&plan->busy, true));
    sim_submit(handle->stream, run_convolution, &(convolution_work){c, x, w, y, config->engine},
               sizeof(convolution_work));
    handle->busy = plan->busy = false;
    return CUDNN_STATUS_SUCCESS;
}
