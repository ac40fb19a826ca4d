/* Moving values between arrays and Python's buffers, which here are dense and row-major. The Python
 * side has checked their dtypes and shapes; the library checks their sizes. */
#include "core.h"

#define MAX_READ_TOGETHER 16

static ad_array *upload(ad_client *client, ad_dtype dtype, ad_shape shape, ad_placement placement,
                        const Py_buffer *data) {
    if (placement == AD_DEVICE)
        return ad_upload(client, dtype, shape, data->buf, (size_t)data->len);
    ad_array *x = ad_alloc(client, dtype, shape, AD_ROW_MAJOR, placement);
    if (x && ad_write(x, data->buf, (size_t)data->len) == AD_OK) return x;
    ad_release(x);
    return NULL;
}

BINDING(upload) {
    connection *owner;
    ad_client *client;
    ad_placement placement;
    ad_dtype dtype;
    ad_shape shape;
    PyObject *source;
    Py_buffer data;
    if (!PARSE("asarray", "CitsO", &client, &placement, &dtype, &shape, &source) ||
        PyObject_GetBuffer(source, &data, PyBUF_SIMPLE) < 0)
        return NULL;
    PyObject *x = CALL_TO_ARRAY(owner, upload(client, dtype, shape, placement, &data));
    PyBuffer_Release(&data);
    return x;
}

/* upload_dense(connection, placement, values) gives None unless `values` lends a row-major buffer
 * in a format that arrays themselves lend. */
BINDING(upload_dense) {
    connection *owner;
    ad_client *client;
    ad_placement placement;
    PyObject *source;
    Py_buffer data;
    if (!PARSE("asarray", "CiO", &client, &placement, &source)) return NULL;
    if (PyObject_GetBuffer(source, &data, PyBUF_ND | PyBUF_FORMAT) < 0)
        return PyErr_Clear(), Py_NewRef(Py_None);
    const ad_dtype dtype = data.ndim <= AD_MAX_RANK ? dtype_of_format(data.format) : 0;
    ad_shape shape = {data.ndim};
    for (int axis = 0; dtype && axis < shape.rank; axis++)
        shape.dim[axis] = data.shape[axis];
    PyObject *x = dtype ? CALL_TO_ARRAY(owner, upload(client, dtype, shape, placement, &data))
                        : Py_NewRef(Py_None);
    PyBuffer_Release(&data);
    return x;
}

static PyObject *read_into(const array_list *arrays, PyObject *targets) {
    if (arrays->count > MAX_READ_TOGETHER)
        return PyErr_Format(PyExc_ValueError, "read() takes up to %d arrays", MAX_READ_TOGETHER);
    Py_buffer buffers[MAX_READ_TOGETHER];
    void *data[MAX_READ_TOGETHER];
    size_t bytes[MAX_READ_TOGETHER];
    int held = 0;
    for (; held < arrays->count; held++) {
        PyObject *target = PyList_GetItem(targets, held);
        if (!target || PyObject_GetBuffer(target, &buffers[held], PyBUF_WRITABLE) < 0) break;
        data[held] = buffers[held].buf;
        bytes[held] = (size_t)buffers[held].len;
    }
    PyObject *done = NULL;
    if (held == arrays->count)
        done = CALL_TO_NONE(held == 1 ? ad_read(arrays->handles[0], data[0], bytes[0])
                                      : ad_read_together(held, arrays->handles, data, bytes));
    while (held > 0)
        PyBuffer_Release(&buffers[--held]);
    return done;
}

/* read(arrays, list of buffers) */
BINDING(read) {
    connection *owner;
    array_list arrays;
    PyObject *targets;
    if (!PARSE("to_numpy", "LO", &arrays, &targets)) return NULL;
    PyObject *done = read_into(&arrays, targets);
    array_list_free(&arrays);
    return done;
}

/* move_range(x, buffer, first, writes), for as many elements as the buffer holds. */
BINDING(move_range) {
    connection *owner;
    ad_array *x;
    PyObject *other;
    int64_t first;
    bool writes;
    Py_buffer data;
    if (!PARSE("read", "AOlb", &x, &other, &first, &writes) ||
        PyObject_GetBuffer(other, &data, writes ? PyBUF_SIMPLE : PyBUF_WRITABLE) < 0)
        return NULL;
    const int64_t elements = data.len / (int64_t)ad_dtype_size(ad_dtype_of(x));
    PyObject *done = CALL_TO_NONE(writes ? ad_write_range(x, first, elements, data.buf)
                                         : ad_read_range(x, first, elements, data.buf));
    PyBuffer_Release(&data);
    return done;
}

BINDING(to) {
    connection *owner;
    ad_array *x;
    ad_placement placement;
    return PARSE("to_device", "Ai", &x, &placement) ? CALL_TO_ARRAY(owner, ad_to(x, placement))
                                                    : NULL;
}

BINDING(transfer) {
    connection *owner;
    ad_array *target, *source;
    return PARSE("transfer", "AA", &target, &source) ? CALL_TO_NONE(ad_transfer(target, source))
                                                     : NULL;
}

PyMethodDef transfer_methods[] = {
    METHOD(upload), METHOD(upload_dense), METHOD(read), METHOD(move_range),
    METHOD(to),     METHOD(transfer),     {0}};
