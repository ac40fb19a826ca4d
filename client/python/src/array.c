/* The base class of arrayd.Array: its life, its description and its operators. */
#include "core.h"

static void release_handle(void *handle) {
    ad_release(handle);
}

static void discard(connection *owner, ad_array *handle) {
    call_release(release_handle, handle, (connection *)Py_NewRef((PyObject *)owner));
}

PyObject *array_wrap(connection *owner, ad_array *handle) {
    array *x = (array *)PyType_GenericAlloc(array_type, 0);
    if (!x) return discard(owner, handle), NULL;
    x->handle = handle;
    x->connection = (connection *)Py_NewRef((PyObject *)owner);
    return (PyObject *)x;
}

PyObject *arrays_wrap(connection *owner, int count, ad_array *const *handles) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; i < count; i++) {
        if (!tuple) discard(owner, handles[i]);
        PyObject *x = tuple ? array_wrap(owner, handles[i]) : NULL;
        if (!x || PyTuple_SetItem(tuple, i, x) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static void array_dealloc(PyObject *self) {
    const array x = *(array *)self;
    PyTypeObject *type = Py_TYPE(self);
    (PyType_IS_GC(type) ? PyObject_GC_Del : PyObject_Free)(self);
    Py_DECREF(type);
    call_release(release_handle, x.handle, x.connection);
    Py_XDECREF(x.pages);
}

/* ---- Description --------------------------------------------------------------------------- */

static PyObject *integers_to_tuple(int count, const int64_t *values) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *shape_object(const ad_shape *shape) {
    if (shape->rank < 0 || shape->rank > AD_MAX_RANK) return Py_NewRef(Py_None);
    return integers_to_tuple(shape->rank, shape->dim);
}

static PyObject *shape_of(const ad_array *x) {
    const ad_shape shape = ad_shape_of(x);
    return shape_object(&shape);
}

bool is_broadcast(const ad_array *x) {
    const ad_shape shape = ad_shape_of(x);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dim[axis] > 1 && ad_strides_of(x)[axis] == 0) return ad_size_of(x) > 0;
    return false;
}

static PyObject *byte_strides_of(const ad_array *x) {
    ad_shape strides = ad_shape_of(x);
    for (int axis = 0; axis < strides.rank; axis++)
        strides.dim[axis] = ad_strides_of(x)[axis] * (int64_t)ad_dtype_size(ad_dtype_of(x));
    return shape_object(&strides);
}

#define GETTER(name, value)                                            \
    static PyObject *get_##name(PyObject *self, void *Py_UNUSED(no)) { \
        const array *x = (array *)self;                                \
        return value;                                                  \
    }

GETTER(shape, shape_of(x->handle))
GETTER(strides, byte_strides_of(x->handle))
GETTER(ndim, PyLong_FromLong(ad_shape_of(x->handle).rank))
GETTER(size, PyLong_FromLongLong(ad_size_of(x->handle)))
GETTER(dtype, dtype_object(ad_dtype_of(x->handle)))
GETTER(read_only, PyBool_FromLong(ad_is_read_only(x->handle)))
GETTER(placement, PyLong_FromLong(ad_placement_of(x->handle)))
GETTER(connection, Py_NewRef((PyObject *)x->connection))

static PyGetSetDef properties[] = {
    {"shape", get_shape, .doc = "The length of each axis."},
    {"strides", get_strides, .doc = "The step along each axis, in bytes."},
    {"ndim", get_ndim, .doc = "The number of axes."},
    {"size", get_size, .doc = "The number of elements."},
    {"dtype", get_dtype, .doc = "The type of the elements."},
    {"read_only", get_read_only, .doc = "Whether it was opened by name, or shared for reading."},
    {"T", array_transposed, .doc = "A view with the axes reversed."},
    {"mT", array_matrices_transposed, .doc = "A view with the last two axes swapped."},
    {"_placement", get_placement},
    {"_connection", get_connection},
    {0},
};

/* ---- Operators ----------------------------------------------------------------------------- */

#define UNARY(name, function)                 \
    static PyObject *op_##name(PyObject *x) { \
        return operate(function, x, NULL);    \
    }

#define BINARY(name, function)                                     \
    static PyObject *op_##name(PyObject *a, PyObject *b) {         \
        return operate(function, a, b);                            \
    }                                                              \
    static PyObject *op_inplace_##name(PyObject *a, PyObject *b) { \
        return store_in_place(a, operate(function, a, b));         \
    }

UNARY(negative, AD_NEGATIVE)
UNARY(positive, AD_POSITIVE)
UNARY(absolute, AD_ABS)
UNARY(invert, AD_BITWISE_INVERT)
BINARY(subtract, AD_SUBTRACT)
BINARY(multiply, AD_MULTIPLY)
BINARY(true_divide, AD_DIVIDE)
BINARY(floor_divide, AD_FLOOR_DIVIDE)
BINARY(remainder, AD_REMAINDER)
BINARY(and, AD_BITWISE_AND)
BINARY(or, AD_BITWISE_OR)
BINARY(xor, AD_BITWISE_XOR)
BINARY(lshift, AD_SHIFT_LEFT)
BINARY(rshift, AD_SHIFT_RIGHT)

static PyObject *op_add(PyObject *a, PyObject *b) {
    return operate(AD_ADD, a, b);
}

/* Python also makes this a subclass's in-place concatenation, whose NotImplemented it would store
 * in the variable. So this falls back to a + b by itself. */
static PyObject *op_inplace_add(PyObject *a, PyObject *b) {
    PyObject *result = store_in_place(a, op_add(a, b));
    if (result != Py_NotImplemented) return result;
    Py_DECREF(result);
    return PyNumber_Add(a, b);
}

static PyObject *op_power(PyObject *a, PyObject *b, PyObject *modulus) {
    return modulus == Py_None ? operate(AD_POW, a, b) : Py_NewRef(Py_NotImplemented);
}

static PyObject *op_inplace_power(PyObject *a, PyObject *b, PyObject *modulus) {
    return store_in_place(a, op_power(a, b, modulus));
}

static PyObject *op_inplace_matrix_multiply(PyObject *a, PyObject *b) {
    return store_in_place(a, multiply_matrices(a, b));
}

static PyObject *compare(PyObject *a, PyObject *b, int relation) {
    static const ad_function functions[] = {
        [Py_LT] = AD_LESS,      [Py_LE] = AD_LESS_EQUAL, [Py_EQ] = AD_EQUAL,
        [Py_NE] = AD_NOT_EQUAL, [Py_GT] = AD_GREATER,    [Py_GE] = AD_GREATER_EQUAL};
    return operate(functions[relation], a, b);
}

// clang-format off
#define BOTH_SLOTS(name) {Py_nb_##name, op_##name}, {Py_nb_inplace_##name, op_inplace_##name}

static PyType_Slot slots[] = {
    {Py_tp_dealloc, array_dealloc},
    {Py_tp_getset, properties},
    {Py_tp_methods, array_methods},
    {Py_tp_richcompare, compare},
    {Py_mp_subscript, array_get_item},
    {Py_mp_ass_subscript, array_set_item},
    {Py_bf_getbuffer, array_get_buffer},
    {Py_bf_releasebuffer, array_release_buffer},
    {Py_nb_negative, op_negative},
    {Py_nb_positive, op_positive},
    {Py_nb_absolute, op_absolute},
    {Py_nb_invert, op_invert},
    {Py_nb_matrix_multiply, multiply_matrices},
    {Py_nb_inplace_matrix_multiply, op_inplace_matrix_multiply},
    BOTH_SLOTS(add), BOTH_SLOTS(subtract), BOTH_SLOTS(multiply), BOTH_SLOTS(true_divide),
    BOTH_SLOTS(floor_divide), BOTH_SLOTS(remainder), BOTH_SLOTS(power),
    BOTH_SLOTS(and), BOTH_SLOTS(or), BOTH_SLOTS(xor), BOTH_SLOTS(lshift), BOTH_SLOTS(rshift),
    {0},
};
// clang-format on

PyType_Spec array_base_spec = {"arrayd._core.ArrayBase", sizeof(array), .slots = slots,
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE |
                                        Py_TPFLAGS_DISALLOW_INSTANTIATION};
