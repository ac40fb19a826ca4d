/* Lending an array's memory: the buffer protocol, and the calls that arrayd._interchange makes
 * DLPack out of. */
#include "core.h"

/* bfloat16 has none. */
static const char *const formats[AD_COMPLEX128 + 1] = {
    [AD_BOOL] = "?",       [AD_INT8] = "b",       [AD_INT16] = "h",   [AD_INT32] = "i",
    [AD_INT64] = "l",      [AD_UINT8] = "B",      [AD_UINT16] = "H",  [AD_UINT32] = "I",
    [AD_UINT64] = "L",     [AD_FLOAT16] = "e",    [AD_FLOAT32] = "f", [AD_FLOAT64] = "d",
    [AD_COMPLEX64] = "Zf", [AD_COMPLEX128] = "Zd"};

_Static_assert(sizeof(long) == sizeof(int64_t), "as the formats above assume");

ad_dtype dtype_of_format(const char *format) {
    for (ad_dtype dtype = AD_COMPLEX128; format && dtype >= AD_BOOL; dtype--)
        if (formats[dtype] && strcmp(format, formats[dtype]) == 0) return dtype;
    return 0;
}

static bool is_writable(const ad_array *x) {
    return !is_broadcast(x) && !ad_is_read_only(x);
}

static bool host_data(ad_array *x, void **out) {
    return call_begin() && call_end((*out = ad_host_data(x)));
}

static bool has_layout(const Py_buffer *view, int flags) {
    if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES ||
        (flags & PyBUF_C_CONTIGUOUS) == PyBUF_C_CONTIGUOUS)
        return PyBuffer_IsContiguous(view, 'C');
    if ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS) return PyBuffer_IsContiguous(view, 'F');
    return (flags & PyBUF_ANY_CONTIGUOUS) != PyBUF_ANY_CONTIGUOUS ||
           PyBuffer_IsContiguous(view, 'A');
}

/* Why a consumer that passed `flags` cannot have the view, or NULL. */
static const char *obstacle(const ad_array *x, const Py_buffer *view, int flags) {
    if (ad_placement_of(x) != AD_HOST)
        return "the array is on the device, so it has no buffer. Download it with to_numpy(x).";
    if ((flags & PyBUF_FORMAT) && !view->format)
        return "a buffer has no format for bfloat16. Use DLPack, or numpy.asarray(x).";
    if ((flags & PyBUF_WRITABLE) && view->readonly)
        return "the array is read-only or broadcast. Use a copy, from asarray(x, copy=True).";
    if (!has_layout(view, flags))
        return "the array is not contiguous. Use a copy, from asarray(x, copy=True).";
    return NULL;
}

int array_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    ad_array *x = ((array *)self)->handle;
    const ad_shape shape = ad_shape_of(x);
    const Py_ssize_t item = (Py_ssize_t)ad_dtype_size(ad_dtype_of(x));
    Py_ssize_t *layout = PyMem_Calloc(2 * (size_t)shape.rank, sizeof *layout);
    view->obj = NULL;
    if (!layout) return PyErr_NoMemory(), -1;
    *view = (Py_buffer){.len = ad_size_of(x) * item,
                        .itemsize = item,
                        .readonly = !is_writable(x),
                        .ndim = shape.rank,
                        .format = (char *)formats[ad_dtype_of(x)],
                        .shape = layout,
                        .strides = layout + shape.rank,
                        .internal = layout};
    for (int axis = 0; axis < shape.rank; axis++) {
        view->shape[axis] = shape.dim[axis];
        view->strides[axis] = ad_strides_of(x)[axis] * item;
    }
    const char *refusal = obstacle(x, view, flags);
    if (refusal) PyErr_SetString(PyExc_BufferError, refusal);
    if (refusal || !host_data(x, &view->buf)) return PyMem_Free(layout), -1;

    if (!(flags & PyBUF_FORMAT)) view->format = NULL;
    if (!(flags & PyBUF_ND)) view->ndim = 1;
    if (!(flags & PyBUF_ND) || shape.rank == 0) view->shape = NULL;
    if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES || shape.rank == 0) view->strides = NULL;
    view->obj = Py_NewRef(self);
    return 0;
}

void array_release_buffer(PyObject *Py_UNUSED(self), Py_buffer *view) {
    PyMem_Free(view->internal);
}

BINDING(is_writable) {
    connection *owner;
    ad_array *x;
    return PARSE("__dlpack__", "A", &x) ? PyBool_FromLong(is_writable(x)) : NULL;
}

BINDING(host_address) {
    connection *owner;
    ad_array *x;
    void *data;
    return PARSE("__dlpack__", "A", &x) && host_data(x, &data) ? PyLong_FromVoidPtr(data) : NULL;
}

/* Gives what the daemon's GPU is known by in every process. It is all zeros with no GPU. */
BINDING(gpu_uuid) {
    connection *owner;
    ad_client *client;
    ad_info info;
    if (!PARSE("export", "C", &client) || !CALL(ad_get_info(client, &info))) return NULL;
    return PyBytes_FromStringAndSize((const char *)info.gpu_uuid, sizeof info.gpu_uuid);
}

/* Gives (array, descriptor, bytes, offset, uuid). The caller closes the descriptor. */
BINDING(export) {
    connection *owner;
    ad_array *x;
    ad_exported e = {.descriptor = -1};
    if (!PARSE("export", "A", &x)) return NULL;
    PyObject *held = CALL_TO_ARRAY(owner, ad_export(x, &e));
    PyObject *result = held ? Py_BuildValue("(Ninny#)", held, e.descriptor, (Py_ssize_t)e.bytes,
                                            (Py_ssize_t)e.offset, (const char *)e.gpu_uuid,
                                            (Py_ssize_t)sizeof e.gpu_uuid)
                            : NULL;
    if (!result && e.descriptor >= 0) close(e.descriptor);
    return result;
}

PyMethodDef buffer_methods[] = {
    METHOD(is_writable), METHOD(host_address), METHOD(gpu_uuid), METHOD(export), {0}};
