/* Running what arrayd._tracing has traced: a tuple of terms, each a tuple that begins with one of
 * the kinds below. Terms name earlier ones by position, as an ad_expr's do. */
#include "core.h"

#define MAX_TERM_FIELDS 5

enum { INPUT, LEFT, RIGHT, CONSTANT, CAPTURE, CAST, FUNCTION };

static void add_call(ad_expr *expr, ad_function function, Py_ssize_t arity, const ad_term *t) {
    if (arity == 1)
        ad_expr_unary(expr, function, t[0]);
    else if (arity == 2)
        ad_expr_binary(expr, function, t[0], t[1]);
    else
        (function == AD_CLIP ? ad_expr_clip : ad_expr_where)(expr, t[0], t[1], t[2]);
}

/* `args` are the fields after the kind. */
static bool add_fields(ad_expr *expr, const char *op, long kind, PyObject *const *args,
                       Py_ssize_t count) {
    connection *owner;
    ad_term t[3];
    ad_scalar value;
    ad_array *captured;
    ad_dtype dtype;
    ad_function function;
    switch (kind) {
    case INPUT: return PARSE(op, "i", &t[0]) && (ad_expr_input(expr, t[0]), true);
    case LEFT: return PARSE(op, "i", &t[0]) && (ad_expr_left(expr, t[0]), true);
    case RIGHT: return PARSE(op, "i", &t[0]) && (ad_expr_right(expr, t[0]), true);
    case CONSTANT: return PARSE(op, "v", &value) && (ad_expr_constant(expr, value), true);
    case CAPTURE: return PARSE(op, "A", &captured) && (ad_expr_capture(expr, captured), true);
    case CAST: return PARSE(op, "ti", &dtype, &t[0]) && (ad_expr_cast(expr, t[0], dtype), true);
    default:
        return PARSE(op,
                     count == 2   ? "ii"
                     : count == 3 ? "iii"
                                  : "iiii",
                     &function, &t[0], &t[1], &t[2]) &&
               (add_call(expr, function, count - 1, t), true);
    }
}

static bool add_term(ad_expr *expr, const char *op, PyObject *term) {
    PyObject *fields[MAX_TERM_FIELDS];
    const Py_ssize_t count = PyTuple_Size(term);
    if (count < 2 || count > MAX_TERM_FIELDS)
        return PyErr_Format(PyExc_TypeError, "%R is not a term", term), false;
    for (Py_ssize_t i = 0; i < count; i++)
        fields[i] = PyTuple_GetItem(term, i);
    const long kind = PyLong_AsLong(fields[0]);
    return !PyErr_Occurred() && add_fields(expr, op, kind, fields + 1, count - 1);
}

/* It borrows the captured arrays from `terms`. */
static ad_expr *read_expression(const char *op, PyObject *terms) {
    const Py_ssize_t count = PyTuple_Size(terms);
    if (count < 0) return NULL;
    ad_expr *expr = ad_expr_new();
    if (!expr) return PyErr_NoMemory(), NULL;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!add_term(expr, op, PyTuple_GetItem(terms, i))) return ad_expr_free(expr), NULL;
    return expr;
}

BINDING(map) {
    connection *owner;
    PyObject *terms;
    array_list arrays;
    if (!PARSE("map", "OL", &terms, &arrays)) return NULL;
    ad_expr *expr = read_expression("map", terms);
    PyObject *result =
        expr ? CALL_TO_ARRAY(owner, ad_map(expr, arrays.count, arrays.handles)) : NULL;
    ad_expr_free(expr);
    array_list_free(&arrays);
    return result;
}

/* By `less`, or if that is NULL by keys. */
static PyObject *sort_rows(connection *owner, const array_list *in, const ad_expr *less, int keys,
                           int axis, ad_direction direction) {
    ad_array **sorted = PyMem_Calloc((size_t)in->count, sizeof(ad_array *));
    if (!sorted) return PyErr_NoMemory();
    const bool done =
        CALL(less ? ad_sort_by(in->count, in->handles, less, axis, direction, sorted)
                  : ad_sort_together(in->count, in->handles, keys, axis, direction, sorted));
    PyObject *result = done ? arrays_wrap(owner, in->count, sorted) : NULL;
    PyMem_Free(sorted);
    return result;
}

BINDING(sort_together) {
    connection *owner;
    array_list arrays;
    int keys, axis;
    ad_direction direction;
    if (!PARSE("sort_together", "Liii", &arrays, &keys, &axis, &direction)) return NULL;
    PyObject *result = sort_rows(owner, &arrays, NULL, keys, axis, direction);
    array_list_free(&arrays);
    return result;
}

BINDING(sort_by) {
    connection *owner;
    PyObject *terms;
    array_list arrays;
    int axis;
    ad_direction direction;
    if (!PARSE("sort_together", "OLii", &terms, &arrays, &axis, &direction)) return NULL;
    ad_expr *less = read_expression("sort_together", terms);
    PyObject *result = less ? sort_rows(owner, &arrays, less, 0, axis, direction) : NULL;
    ad_expr_free(less);
    array_list_free(&arrays);
    return result;
}

BINDING(writes_of) {
    connection *owner;
    ad_array *x;
    if (!PARSE("map", "A", &x) || !call_begin()) return NULL;
    const uint64_t writes = ad_writes_of(x);
    return call_end(true) ? PyLong_FromUnsignedLongLong(writes) : NULL;
}

PyMethodDef expression_methods[] = {
    METHOD(map), METHOD(sort_together), METHOD(sort_by), METHOD(writes_of), {0}};
