/* Elementwise functions and operators. Arrays and plain numbers go straight to the library; any
 * other operand goes to arrayd._operands. */
#include "core.h"
#include "functions.h"

#define MAX_OPERANDS 3

static PyObject *apply_in_python(ad_function function, PyObject *const *args, int count,
                                 bool is_operator) {
    return call_python("_operands", is_operator ? "operate" : "apply", "(iN)", (int)function,
                       tuple_of(count, args));
}

static PyObject *apply(ad_function function, PyObject *const *args, int count, bool is_operator) {
    ad_operand operands[MAX_OPERANDS];
    connection *owner = NULL;
    for (int i = 0; i < count; i++) {
        operands[i] = (ad_operand){0};
        if (Py_IS_TYPE(args[i], array_type)) {
            operands[i].array = ((array *)args[i])->handle;
            owner = ((array *)args[i])->connection;
        } else if (!read_literal(args[i], &operands[i].scalar)) {
            return apply_in_python(function, args, count, is_operator);
        }
    }
    return owner ? CALL_TO_ARRAY(owner, ad_apply(function, count, operands))
                 : apply_in_python(function, args, count, is_operator);
}

PyObject *operate(ad_function function, PyObject *a, PyObject *b) {
    return apply(function, (PyObject *[]){a, b}, b ? 2 : 1, true);
}

PyObject *multiply_matrices(PyObject *a, PyObject *b) {
    if (!is_array(a) || !is_array(b))
        return call_python("_operands", "multiply_matrices", "(OO)", a, b);
    const array *left = (array *)a, *right = (array *)b;
    return CALL_TO_ARRAY(left->connection, ad_matmul(left->handle, right->handle));
}

static bool same_form(const ad_array *a, const ad_array *b) {
    const ad_shape first = ad_shape_of(a), second = ad_shape_of(b);
    return ad_dtype_of(a) == ad_dtype_of(b) && first.rank == second.rank &&
           memcmp(first.dim, second.dim, (size_t)first.rank * sizeof first.dim[0]) == 0;
}

static bool store(PyObject *target, PyObject *result) {
    if (!check_target((array *)target)) return false;
    ad_array *handle = ((array *)target)->handle;
    if (!is_array(result) || !same_form(handle, ((array *)result)->handle)) {
        PyObject *fits = call_python("_operands", "check_in_place", "(OO)", target, result);
        if (!fits) return false;
        Py_DECREF(fits);
    }
    return CALL(ad_assign(handle, ((array *)result)->handle));
}

PyObject *store_in_place(PyObject *target, PyObject *result) {
    if (!result || result == Py_NotImplemented) return result;
    const bool stored = store(target, result);
    Py_DECREF(result);
    return stored ? Py_NewRef(target) : NULL;
}

/* ---- The public functions ------------------------------------------------------------------ */

static PyObject *apply_named(const char *name, ad_function function, int arity,
                             PyObject *const *args, Py_ssize_t count) {
    if (count == arity) return apply(function, args, arity, false);
    if (function == AD_WHERE && count == 1) /* as in NumPy */
        return call_python("_indexing", "nonzero", "(O)", args[0]);
    return PyErr_Format(PyExc_TypeError, "%s() takes %d argument%s, not %zd", name, arity,
                        arity == 1 ? "" : "s", count);
}

#define DEFINE(name, function, arity, doc)                       \
    BINDING(name) {                                              \
        return apply_named(#name, function, arity, args, count); \
    }
FUNCTIONS(DEFINE)

#define PARAMETERS_1 "x"
#define PARAMETERS_2 "x1, x2"
#define PARAMETERS_3 "condition, x1, x2"
#define ROW(name, function, arity, doc)                              \
    {#name, (PyCFunction)(void (*)(void))bind_##name, METH_FASTCALL, \
     #name "($module, " PARAMETERS_##arity ", /)\n--\n\n" doc},
PyMethodDef elementwise_functions[] = {FUNCTIONS(ROW){0}};

#define FORMAT(name, function, arity, doc) "si"
#define PAIR(name, function, arity, doc) , #name, (int)function

PyObject *function_codes(void) {
    return Py_BuildValue("{si" FUNCTIONS(FORMAT) "}", "clip", (int)AD_CLIP FUNCTIONS(PAIR));
}

/* apply(code, *operands) */
BINDING(apply) {
    if (count < 2 || count > 1 + MAX_OPERANDS)
        return PyErr_Format(PyExc_TypeError, "apply() takes 1 to %d operands", MAX_OPERANDS);
    connection *owner;
    ad_function function;
    if (!parse("apply", args, 1, &owner, "i", &function)) return NULL;
    return apply(function, args + 1, (int)count - 1, false);
}

/* result_type(dtypes, numbers), of two tuples with no repeats. */
BINDING(result_type) {
    connection *owner;
    PyObject *typed, *numbers;
    ad_dtype dtypes[AD_COMPLEX128];
    ad_scalar literals[4]; /* one of each kind */
    if (!PARSE("result_type", "OO", &typed, &numbers)) return NULL;
    const Py_ssize_t dtype_count = PyTuple_Size(typed), literal_count = PyTuple_Size(numbers);
    bool understood = (size_t)dtype_count <= AD_COMPLEX128 && (size_t)literal_count <= 4;
    for (int i = 0; understood && i < dtype_count; i++)
        dtypes[i] = dtype_code(PyTuple_GetItem(typed, i));
    for (int i = 0; understood && i < literal_count; i++)
        understood = read_literal(PyTuple_GetItem(numbers, i), &literals[i]);
    const ad_dtype result =
        understood ? ad_result_type((int)dtype_count, dtypes, (int)literal_count, literals) : 0;
    return result ? dtype_object(result)
                  : PyErr_Format(PyExc_TypeError, "result_type() takes dtypes and numbers");
}

PyMethodDef elementwise_methods[] = {METHOD(apply), METHOD(result_type), {0}};
