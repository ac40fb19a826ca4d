/* DLPack's capsules, out and in. What to share and what to copy is settled in arrayd._interchange.
 */
#include "core.h"

/* ---- The binary interface of DLPack 1.0 ---------------------------------------------------- */

#define LEGACY_NAME "dltensor"
#define VERSIONED_NAME "dltensor_versioned"
#define MAJOR_VERSION 1

enum { DEVICE_CPU = 1, DEVICE_PINNED = 3 };
enum { KIND_INT, KIND_UINT, KIND_FLOAT, KIND_BFLOAT = 4, KIND_COMPLEX, KIND_BOOL };

typedef struct tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t kind, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements; NULL for row-major */
    uint64_t byte_offset;
} tensor;

typedef struct legacy_tensor {
    tensor tensor;
    void *context;
    void (*deleter)(struct legacy_tensor *self);
} legacy_tensor;

typedef struct versioned_tensor {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct versioned_tensor *self);
    uint64_t flags;
    tensor tensor;
} versioned_tensor;

static uint8_t kind_of(ad_dtype dtype) {
    if (dtype == AD_BOOL) return KIND_BOOL;
    if (dtype == AD_BFLOAT16) return KIND_BFLOAT;
    if (dtype >= AD_COMPLEX64) return KIND_COMPLEX;
    return dtype >= AD_FLOAT16 ? KIND_FLOAT : dtype >= AD_UINT8 ? KIND_UINT : KIND_INT;
}

/* ---- Out ----------------------------------------------------------------------------------- */

/* It comes from malloc(), because it may be freed without the GIL. */
typedef struct loan {
    union {
        legacy_tensor legacy;
        versioned_tensor versioned;
    } as;
    PyObject *keeper; /* of the memory */
    int64_t shape[AD_MAX_RANK], strides[AD_MAX_RANK];
} loan;

/* Any thread may call it, with the GIL or without, and even after the interpreter has gone. */
static void end_loan(loan *l) {
    if (Py_IsInitialized()) {
        const PyGILState_STATE held = PyGILState_Ensure();
        Py_DECREF(l->keeper);
        PyGILState_Release(held);
    }
    free(l);
}

static void delete_legacy(legacy_tensor *self) {
    end_loan(self->context);
}

static void delete_versioned(versioned_tensor *self) {
    end_loan(self->context);
}

/* A consumer that takes the tensor renames the capsule. */
static void destroy_capsule(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    if (name && (strcmp(name, LEGACY_NAME) == 0 || strcmp(name, VERSIONED_NAME) == 0))
        end_loan(PyCapsule_GetPointer(capsule, name));
}

static tensor describe(const ad_array *x, loan *l) {
    const ad_shape shape = ad_shape_of(x);
    const ad_dtype dtype = ad_dtype_of(x);
    for (int axis = 0; axis < shape.rank; axis++) {
        /* A stride that leads nowhere is made positive, since PyTorch aborts on any other. */
        const bool matters = shape.dim[axis] > 1 && ad_size_of(x) > 0;
        l->shape[axis] = shape.dim[axis];
        l->strides[axis] = matters ? ad_strides_of(x)[axis] : labs(ad_strides_of(x)[axis]);
    }
    return (tensor){.rank = shape.rank,
                    .kind = kind_of(dtype),
                    .bits = (uint8_t)(8 * ad_dtype_size(dtype)),
                    .lanes = 1,
                    .shape = l->shape,
                    .strides = l->strides};
}

/* dlpack_lend(x, keeper, address, device type, device id, versioned, flags) */
BINDING(dlpack_lend) {
    connection *owner;
    ad_array *x;
    PyObject *keeper;
    uint64_t address, flags;
    int device_type, device_id;
    bool versioned;
    if (!PARSE("__dlpack__", "AOuiibu", &x, &keeper, &address, &device_type, &device_id, &versioned,
               &flags))
        return NULL;
    loan *l = malloc(sizeof *l);
    if (!l) return PyErr_NoMemory();
    l->keeper = Py_NewRef(keeper);
    tensor t = describe(x, l);
    t.data = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    t.device_type = device_type;
    t.device_id = device_id;
    if (versioned)
        l->as.versioned = (versioned_tensor){MAJOR_VERSION, 0, l, delete_versioned, flags, t};
    else
        l->as.legacy = (legacy_tensor){t, l, delete_legacy};
    PyObject *capsule = PyCapsule_New(l, versioned ? VERSIONED_NAME : LEGACY_NAME, destroy_capsule);
    if (!capsule) end_loan(l);
    return capsule;
}

/* ---- In ------------------------------------------------------------------------------------ */

static const tensor *tensor_in(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, LEGACY_NAME))
        return &((legacy_tensor *)PyCapsule_GetPointer(capsule, LEGACY_NAME))->tensor;
    if (!PyCapsule_IsValid(capsule, VERSIONED_NAME))
        return PyErr_Format(PyExc_BufferError, "__dlpack__ gave no unused DLPack capsule."), NULL;
    const versioned_tensor *v = PyCapsule_GetPointer(capsule, VERSIONED_NAME);
    if (v->major == MAJOR_VERSION) return &v->tensor;
    return PyErr_Format(PyExc_BufferError, "__dlpack__ gave version %u, not %d.", v->major,
                        MAJOR_VERSION),
           NULL;
}

static ad_dtype dtype_in(const tensor *t) {
    for (ad_dtype dtype = AD_BOOL; dtype <= AD_COMPLEX128 && t->lanes == 1; dtype++)
        if (kind_of(dtype) == t->kind && 8 * ad_dtype_size(dtype) == t->bits) return dtype;
    raise_error(AD_DTYPE_MISMATCH, "from_dlpack", "Cast it first.",
                "arrayd has no dtype for DLPack's type code %d with %d bits.", t->kind, t->bits);
    return 0;
}

/* dlpack_view(capsule) gives (memoryview, dtype). The capsule is not used up: it still owns the
 * memory, so keep it for as long as the view. */
BINDING(dlpack_view) {
    connection *owner;
    PyObject *capsule;
    const tensor *t = PARSE("from_dlpack", "O", &capsule) ? tensor_in(capsule) : NULL;
    const ad_dtype dtype = t ? dtype_in(t) : 0;
    if (!dtype) return NULL;
    if (t->device_type != DEVICE_CPU && t->device_type != DEVICE_PINNED)
        return PyErr_Format(PyExc_BufferError, "__dlpack__ gave memory that is not the host's.");
    if (t->rank < 0 || t->rank > AD_MAX_RANK)
        return raise_error(AD_LIMIT_EXCEEDED, "from_dlpack", "", "rank %d is past the limit of %d.",
                           t->rank, AD_MAX_RANK);

    static char nothing; /* an empty tensor's data may be NULL */
    Py_ssize_t shape[AD_MAX_RANK], strides[AD_MAX_RANK];
    Py_buffer view = {.buf = t->data ? (char *)t->data + t->byte_offset : &nothing,
                      .len = t->bits / 8,
                      .itemsize = t->bits / 8,
                      .readonly = true,
                      .ndim = t->rank,
                      .shape = shape,
                      .strides = strides};
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        shape[axis] = t->shape[axis];
        strides[axis] = t->strides ? t->strides[axis] * view.itemsize : view.len;
        if (shape[axis] < 0 || __builtin_mul_overflow(view.len, shape[axis], &view.len))
            return PyErr_Format(PyExc_BufferError, "__dlpack__ gave an impossible shape.");
    }
    return Py_BuildValue("(NN)", PyMemoryView_FromBuffer(&view), dtype_object(dtype));
}

PyMethodDef dlpack_methods[] = {METHOD(dlpack_lend), METHOD(dlpack_view), {0}};
