/* Python's values as the library's. */
#include "core.h"

static bool read_integer_literal(PyObject *object, ad_scalar *out) {
    int overflow;
    *out = (ad_scalar){AD_INT64, .as.i = PyLong_AsLongLongAndOverflow(object, &overflow)};
    if (overflow <= 0) return !overflow;
    *out = ad_uint(PyLong_AsUnsignedLongLong(object));
    if (!PyErr_Occurred()) return true;
    PyErr_Clear();
    return false;
}

bool read_literal(PyObject *object, ad_scalar *out) {
    if (PyLong_CheckExact(object)) return read_integer_literal(object, out);
    if (PyFloat_CheckExact(object))
        *out = ad_float(PyFloat_AsDouble(object));
    else if (PyBool_Check(object))
        *out = ad_bool(object == Py_True);
    else if (PyComplex_CheckExact(object))
        *out = ad_complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
    else
        return false;
    return true;
}

bool read_clamped(PyObject *object, int64_t *out) {
    const Py_ssize_t value = PyNumber_AsSsize_t(object, NULL);
    *out = value == AD_NONE ? value + 1 : value;
    return value != -1 || !PyErr_Occurred();
}

static bool read_int(PyObject *object, int *out) {
    int64_t value;
    if (!read_clamped(object, &value)) return false;
    *out = clamp_to_int(value);
    return true;
}

static bool read_scalar(const char *op, PyObject *object, ad_scalar *out) {
    if (read_literal(object, out)) return true;
    PyObject *plain = call_python("_operands", "literal", "(sO)", op, object);
    const bool understood = plain && read_literal(plain, out);
    if (plain && !understood) PyErr_Format(PyExc_TypeError, "%R is not a number", plain);
    Py_XDECREF(plain);
    return understood;
}

static bool read_dtype(PyObject *object, ad_dtype *out) {
    *out = dtype_code(object);
    if (*out || object == Py_None) return true;
    PyObject *dtype = call_python("_dtypes", "as_dtype", "(O)", object);
    *out = dtype ? dtype_code(dtype) : 0;
    Py_XDECREF(dtype);
    return dtype != NULL;
}

static bool read_shape(const char *op, PyObject *object, ad_shape *out) {
    *out = (ad_shape){.rank = 1};
    if (PyLong_Check(object)) return read_clamped(object, &out->dim[0]);
    PyObject *items = PyTuple_Check(object) ? Py_NewRef(object)
                                            : call_python("_operands", "integers", "(O)", object);
    if (!items) return false;
    const Py_ssize_t rank = PyTuple_Size(items);
    bool understood = rank <= AD_MAX_RANK;
    if (!understood)
        raise_error(AD_LIMIT_EXCEEDED, op, "", "rank %zd is past the limit of %d.", rank,
                    AD_MAX_RANK);
    for (out->rank = 0; understood && out->rank < rank; out->rank++)
        understood = read_clamped(PyTuple_GetItem(items, out->rank), &out->dim[out->rank]);
    Py_DECREF(items);
    return understood;
}

static bool read_text(const char *op, PyObject *object, const char **out) {
    if (!PyUnicode_Check(object))
        return raise_error(AD_DTYPE_MISMATCH, op, "", "a name or a token must be a str."), false;
    Py_ssize_t length;
    *out = PyUnicode_AsUTF8AndSize(object, &length);
    if (*out && strlen(*out) == (size_t)length) return true;
    if (!*out && !PyErr_ExceptionMatches(PyExc_UnicodeError)) return false;
    PyErr_Clear();
    raise_error(AD_INVALID_ARGUMENT, op, "", "a name or a token must be printable text.");
    return false;
}

static bool read_order(const char *op, PyObject *object, ad_order *out) {
    const bool is_letter = PyUnicode_Check(object) && PyUnicode_GetLength(object) == 1;
    const Py_UCS4 letter = is_letter ? PyUnicode_ReadChar(object, 0) : 0;
    *out = letter == 'F' ? AD_COLUMN_MAJOR : AD_ROW_MAJOR;
    if (letter == 'C' || letter == 'F') return true;
    raise_error(AD_INVALID_ARGUMENT, op, "", "order must be \"C\" or \"F\".");
    return false;
}

/* What one call of parse() has seen so far. */
typedef struct parser {
    const char *op;
    connection *owner;
    array *first;
    int arrays;
    array_list *list;
} parser;

static bool read_array(parser *p, PyObject *object, ad_array **out) {
    if (!is_array(object)) {
        Py_XDECREF(call_python("_operands", "refuse", "(sOiO)", p->op, object, p->arrays,
                               p->first ? (PyObject *)p->first : Py_None));
        return false;
    }
    array *x = (array *)object;
    if (!p->first) p->first = x;
    if (!p->owner) p->owner = x->connection;
    p->arrays++;
    *out = x->handle;
    return true;
}

void array_list_free(array_list *list) {
    PyMem_Free(list->handles);
    Py_XDECREF(list->held);
}

static bool read_array_list(parser *p, PyObject *object, array_list *list) {
    *list = (array_list){.held = PySequence_Tuple(object)};
    p->list = list;
    if (!list->held) return false;
    const Py_ssize_t count = PyTuple_Size(list->held);
    if (count == 0)
        return raise_error(AD_INVALID_ARGUMENT, p->op, "", "it needs at least one array."), false;
    list->handles = count <= INT_MAX ? PyMem_Calloc((size_t)count, sizeof(ad_array *)) : NULL;
    if (!list->handles) return PyErr_NoMemory(), false;
    for (; list->count < count; list->count++)
        if (!read_array(p, PyTuple_GetItem(list->held, list->count), &list->handles[list->count]))
            return false;
    return true;
}

static bool read_client(parser *p, PyObject *object, ad_client **out) {
    if (!Py_IS_TYPE(object, connection_type))
        return PyErr_Format(PyExc_TypeError, "%R is not a connection", object), false;
    if (!p->owner) p->owner = (connection *)object;
    *out = ((connection *)object)->client;
    return true;
}

static bool read_argument(parser *p, char letter, PyObject *object, void *out) {
    switch (letter) {
    case 'a': *(ad_array **)out = NULL; return object == Py_None || read_array(p, object, out);
    case 'A': return read_array(p, object, out);
    case 'L': return read_array_list(p, object, out);
    case 'C': return read_client(p, object, out);
    case 't': return read_dtype(object, out);
    case 'v': return read_scalar(p->op, object, out);
    case 'x':
        *(ad_axes *)out = AD_ALL_AXES;
        return object == Py_None || read_shape(p->op, object, out);
    case 's': return read_shape(p->op, object, out);
    case 'i': return read_int(object, out);
    case 'l': return read_clamped(object, out);
    case 'n': return read_text(p->op, object, out);
    case 'o': return read_order(p->op, object, out);
    case 'u': *(uint64_t *)out = PyLong_AsUnsignedLongLong(object); break;
    case 'd': *(double *)out = PyFloat_AsDouble(object); break;
    case 'b': *(bool *)out = PyObject_IsTrue(object) > 0; break;
    default: *(PyObject **)out = object; return true;
    }
    return !PyErr_Occurred();
}

bool parse(const char *op, PyObject *const *args, Py_ssize_t count, connection **owner,
           const char *format, ...) {
    if ((size_t)count != strlen(format)) {
        PyErr_Format(PyExc_TypeError, "%s() takes %zu arguments, not %zd", op, strlen(format),
                     count);
        return false;
    }
    parser p = {op};
    bool understood = true;
    va_list outs;
    va_start(outs, format);
    for (Py_ssize_t i = 0; understood && i < count; i++)
        understood = read_argument(&p, format[i], args[i], va_arg(outs, void *));
    va_end(outs);
    if (!understood && p.list) array_list_free(p.list);
    *owner = p.owner;
    return understood;
}
