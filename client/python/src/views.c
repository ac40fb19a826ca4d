/* reshape() and the transposes. They cost so little that a line of Python would show, so these are
 * the public functions themselves. */
#include "core.h"

/* ---- Transposes ---------------------------------------------------------------------------- */

static PyObject *reverse_axes_from(const array *x, int first) {
    const int rank = ad_shape_of(x->handle).rank;
    int axes[AD_MAX_RANK];
    for (int i = 0; i < rank; i++)
        axes[i] = i < first ? i : rank - 1 - (i - first);
    return CALL_TO_ARRAY(x->connection, ad_permute(x->handle, rank, axes));
}

PyObject *array_transposed(PyObject *self, void *Py_UNUSED(closure)) {
    return reverse_axes_from((array *)self, 0);
}

PyObject *array_matrices_transposed(PyObject *self, void *Py_UNUSED(closure)) {
    const int rank = ad_shape_of(((array *)self)->handle).rank;
    if (rank >= 2) return reverse_axes_from((array *)self, rank - 2);
    return raise_error(AD_SHAPE_MISMATCH, "matrix_transpose", "",
                       "an array of rank %d holds no matrices.", rank);
}

/* ---- reshape ------------------------------------------------------------------------------- */

enum { SHAPE, ORDER, COPY, PARAMETER_COUNT };
static const char *const parameters[PARAMETER_COUNT] = {"shape", "order", "copy"};

/* Adds the keyword arguments to `given`, which holds the positional ones and NULL for the rest. */
static bool read_keywords(PyObject *names, PyObject *const *values, PyObject **given) {
    for (Py_ssize_t i = 0; names && i < PyTuple_Size(names); i++) {
        PyObject *name = PyTuple_GetItem(names, i);
        int p = 0;
        while (p < PARAMETER_COUNT && PyUnicode_CompareWithASCIIString(name, parameters[p]) != 0)
            p++;
        if (p == PARAMETER_COUNT || given[p])
            return PyErr_Format(PyExc_TypeError, "reshape() got an unexpected keyword argument %R",
                                name),
                   false;
        given[p] = values[i];
    }
    return given[SHAPE] || (PyErr_Format(PyExc_TypeError, "reshape() needs a shape"), false);
}

static PyObject *reshape(PyObject *object, PyObject *const *given) {
    connection *owner, *none;
    ad_array *x;
    ad_shape shape;
    ad_order order = AD_ROW_MAJOR;
    ad_copy_policy policy = AD_COPY_IF_NEEDED;
    if (!parse("reshape", (PyObject *[]){object, given[SHAPE]}, 2, &owner, "As", &x, &shape) ||
        (given[ORDER] && !parse("reshape", &given[ORDER], 1, &none, "o", &order)))
        return NULL;
    if (given[COPY] && given[COPY] != Py_None) {
        const int copies = PyObject_IsTrue(given[COPY]);
        if (copies < 0) return NULL;
        policy = copies ? AD_COPY_ALWAYS : AD_COPY_NEVER;
    }
    return CALL_TO_ARRAY(owner, ad_reshape(x, shape, order, policy));
}

static PyObject *reshape_function(PyObject *Py_UNUSED(module), PyObject *const *args,
                                  Py_ssize_t count, PyObject *names) {
    if (count < 1 || count > 3)
        return PyErr_Format(PyExc_TypeError, "reshape() takes 1 to 3 positional arguments, not %zd",
                            count);
    PyObject *given[PARAMETER_COUNT] = {count > 1 ? args[1] : NULL, count > 2 ? args[2] : NULL};
    return read_keywords(names, args + count, given) ? reshape(args[0], given) : NULL;
}

static PyObject *reshape_method(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                PyObject *names) {
    PyObject *shape = count == 1 ? Py_NewRef(args[0]) : tuple_of(count, args);
    PyObject *given[PARAMETER_COUNT] = {shape};
    PyObject *result =
        shape && read_keywords(names, args + count, given) ? reshape(self, given) : NULL;
    Py_XDECREF(shape);
    return result;
}

#define RESHAPE(function, signature)                                                            \
    {                                                                                           \
        "reshape", (PyCFunction)(void (*)(void))(function), METH_FASTCALL | METH_KEYWORDS,      \
            "reshape(" signature ")\n--\n\n"                                                    \
            "The same elements in another shape, in which one length may be -1.\n\n"            \
            "It is a view if the strides allow. Otherwise it is a copy, or with copy=False an " \
            "error."                                                                            \
    }

PyMethodDef view_functions[] = {
    RESHAPE(reshape_function, "$module, x, /, shape, order='C', *, copy=None"), {0}};

PyMethodDef array_methods[] = {RESHAPE(reshape_method, "$self, /, *shape, order='C', copy=None"),
                               {0}};
