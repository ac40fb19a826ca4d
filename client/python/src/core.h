/* The inside of arrayd._core. Everything here needs the GIL. A function that returns NULL or false
 * has set an exception.
 *
 * The extension serves the common cases and binds each C call. What is rare or long, such as an odd
 * operand or the wording of an error, it hands to the package's Python modules. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <arrayd.h>
#include <stdlib.h>
#include <string.h>

typedef struct connection {
    PyObject ob_base;
    ad_client *client;
} connection;

/* An instance of arrayd.Array. It keeps its connection open. */
typedef struct array {
    PyObject ob_base;
    ad_array *handle;
    connection *connection;
    PyObject *pages;     /* NULL, or a list for copy_element() that a host array's slices share */
    bool from_broadcast; /* it was sliced from one */
} array;

/* ---- module.c ------------------------------------------------------------------------------ */

extern PyTypeObject *connection_type;
extern PyTypeObject *array_type; /* the class written in Python, on the base class in array.c */

PyObject *dtype_object(ad_dtype dtype);      /* a new reference; None for 0 */
ad_dtype dtype_code(const PyObject *object); /* 0, with no exception, if it is no arrayd dtype */

/* Calls a function of one of the package's modules. `format` is Py_BuildValue's, for a tuple. */
PyObject *call_python(const char *module, const char *function, const char *format, ...);

PyObject *tuple_of(Py_ssize_t count, PyObject *const *items);

/* BINDING(sort) { ... } defines a function of the module, and METHOD(sort) is its row in a table.
 * module.c lists the tables, and _core.pyi gives the types. */
#define BINDING(name) \
    static PyObject *bind_##name(PyObject *Py_UNUSED(self), PyObject *const *args, Py_ssize_t count)
#define METHOD(name) \
    { #name, (PyCFunction)(void (*)(void))bind_##name, METH_FASTCALL, NULL }

extern PyMethodDef connection_methods[], elementwise_methods[], op_methods[], sharing_methods[],
    indexing_methods[], transfer_methods[];

/* ---- calls.c. Every call of the library that may wait or fail goes through these. ---------- */

/* Between the two, touch nothing of Python's: the GIL is let go if the call has to wait. The second
 * raises the library's error, or a signal handler's, unless the call `succeeded`. */
bool call_begin(void);
bool call_end(bool succeeded);

/* For a call that returns a status. True if it succeeded. */
#define CALL(call) (call_begin() && call_end((call) == AD_OK))
#define CALL_TO_NONE(call) (CALL(call) ? Py_NewRef(Py_None) : NULL)

/* For a call that returns an array of `owner`. Gives a new reference. */
#define CALL_TO_ARRAY(owner, call) (call_begin() ? call_end_with_array(owner, call) : NULL)
PyObject *call_end_with_array(connection *owner, ad_array *result);

/* For deallocators. Calls release(thing) and then drops the reference to `owner`, which may be
 * NULL. Both are put off if this thread is inside the library, and left out if the interpreter is
 * exiting. It leaves alone any exception that is set. */
void call_release(void (*release)(void *thing), void *thing, connection *owner);

bool call_install_hooks(ad_client *client);

/* Raises an ArraydError. `hint` may be empty. Returns NULL. */
__attribute__((format(printf, 4, 5))) PyObject *
raise_error(ad_status code, const char *op, const char *hint, const char *format, ...);

/* ---- arguments.c --------------------------------------------------------------------------- */

/* Converts positional arguments, a letter of `format` for each, into the pointers that follow.
 *
 *   A  ad_array *                    a  the same, or NULL for None
 *   L  array_list, from a list or tuple; a failure of parse() leaves none to free
 *   C  ad_client *                   O  PyObject *, borrowed
 *   t  ad_dtype, or 0 for None       v  ad_scalar
 *   s  ad_shape, from an int or ints x  ad_axes: the same, or all for None
 *   i  int or an enum                l  int64_t; both clamp, so the library words the complaint
 *   u  uint64_t    d  double    b  bool    n  const char *, from str    o  ad_order, from "C" or
 * "F"
 *
 * *owner becomes the connection of the first A, L or C, borrowed. `op` is for errors. */
bool parse(const char *op, PyObject *const *args, Py_ssize_t count, connection **owner,
           const char *format, ...);

/* In a BINDING that has declared `connection *owner`. */
#define PARSE(op, ...) parse(op, args, count, &owner, __VA_ARGS__)

typedef struct array_list {
    int count;
    ad_array **handles;
    PyObject *held; /* a tuple of the arrays, which another thread cannot change meanwhile */
} array_list;

void array_list_free(array_list *list);

/* True for a bool, a float, a complex, and an int of up to 64 bits, but not for their subclasses.
 * It never sets an exception. */
bool read_literal(PyObject *object, ad_scalar *out);

bool read_clamped(PyObject *object, int64_t *out); /* any index; never gives AD_NONE */

static inline int clamp_to_int(int64_t value) {
    return value < INT_MIN ? INT_MIN : value > INT_MAX ? INT_MAX : (int)value;
}

/* ---- array.c ------------------------------------------------------------------------------- */

extern PyType_Spec array_base_spec;

static inline bool is_array(PyObject *object) {
    return PyObject_TypeCheck(object, array_type);
}

/* These own the handles from then on, even if they fail. The second gives a tuple. */
PyObject *array_wrap(connection *owner, ad_array *handle);
PyObject *arrays_wrap(connection *owner, int count, ad_array *const *handles);

bool is_broadcast(const ad_array *x); /* which is the only view that holds an element twice */

PyObject *shape_object(const ad_shape *shape); /* None if the rank is negative */

/* ---- connection.c, elementwise.c, indexing.c and views.c ----------------------------------- */

extern PyType_Spec connection_spec;

extern PyMethodDef elementwise_functions[]; /* of the module arrayd._functions */
PyObject *function_codes(void);             /* a dict of their ad_function values by name */

/* An operator. These give NotImplemented for an operand that is neither an array nor a number. */
PyObject *operate(ad_function function, PyObject *a, PyObject *b); /* `b` is NULL if it is unary */
PyObject *multiply_matrices(PyObject *a, PyObject *b);

/* Ends an in-place operator: stores `result`, which it takes over, and returns `target`. */
PyObject *store_in_place(PyObject *target, PyObject *result);

/* Refuses a broadcast and its slices, since a write to one part would show in the others. */
bool check_target(const array *x);

PyObject *array_get_item(PyObject *self, PyObject *key);
int array_set_item(PyObject *self, PyObject *key, PyObject *value);

extern PyMethodDef view_functions[], array_methods[];
PyObject *array_transposed(PyObject *self, void *closure);
PyObject *array_matrices_transposed(PyObject *self, void *closure);

/* ---- buffer.c, dlpack.c, expression.c and graph.c ------------------------------------------ */

extern PyMethodDef buffer_methods[], dlpack_methods[], expression_methods[], graph_methods[];

ad_dtype dtype_of_format(const char *format); /* of a buffer; 0 if no array lends that one */
int array_get_buffer(PyObject *self, Py_buffer *view, int flags);
void array_release_buffer(PyObject *self, Py_buffer *view);

extern PyType_Spec graph_base_spec;
extern PyTypeObject *graph_base_type;
