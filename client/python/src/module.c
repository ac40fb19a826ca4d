/* The module arrayd._core, and its links to the package's Python half. */
#include "core.h"

#define DTYPE_END (AD_COMPLEX128 + 1)

/* libarrayd's fork handlers belong to the process, so the module's state does too. */
PyTypeObject *connection_type, *array_type;
static PyTypeObject *array_base_type;
static PyObject *dtypes[DTYPE_END];

/* Its modules are reached through it: an import costs more than most calls, and fails at exit. */
static PyObject *package;

PyObject *dtype_object(ad_dtype dtype) {
    return Py_NewRef(dtype > 0 && dtype < DTYPE_END && dtypes[dtype] ? dtypes[dtype] : Py_None);
}

ad_dtype dtype_code(const PyObject *object) {
    for (ad_dtype dtype = DTYPE_END - 1; dtype > 0; dtype--)
        if (dtypes[dtype] == object) return dtype;
    return 0;
}

PyObject *tuple_of(Py_ssize_t count, PyObject *const *items) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++)
        PyTuple_SetItem(tuple, i, Py_NewRef(items[i]));
    return tuple;
}

PyObject *call_python(const char *module, const char *function, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *home = arguments ? PyObject_GetAttrString(package, module) : NULL;
    PyObject *callable = home ? PyObject_GetAttrString(home, function) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, arguments) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(home);
    Py_XDECREF(arguments);
    return result;
}

BINDING(register_array) {
    connection *owner;
    PyObject *type;
    if (!PARSE("register_array", "O", &type)) return NULL;
    if (!PyType_Check(type) || !PyType_IsSubtype((PyTypeObject *)type, array_base_type))
        return PyErr_Format(PyExc_TypeError, "%R is not a subclass of ArrayBase", type);
    array_type = (PyTypeObject *)Py_NewRef(type);
    return Py_NewRef(Py_None);
}

/* Makes `object` stand for the dtype of that name, and gives the dtype's code and size. */
BINDING(register_dtype) {
    connection *owner;
    PyObject *object;
    const char *name;
    if (!PARSE("register_dtype", "On", &object, &name)) return NULL;
    for (ad_dtype dtype = AD_BOOL; dtype < DTYPE_END; dtype++) {
        if (strcmp(name, ad_dtype_name(dtype)) != 0) continue;
        dtypes[dtype] = Py_NewRef(object);
        return Py_BuildValue("(in)", (int)dtype, (Py_ssize_t)ad_dtype_size(dtype));
    }
    return PyErr_Format(PyExc_ValueError, "libarrayd has no dtype %s", name);
}

static PyMethodDef module_methods[] = {METHOD(register_array), METHOD(register_dtype), {0}};

static PyMethodDef *const method_tables[] = {
    module_methods, connection_methods, elementwise_methods, indexing_methods,
    op_methods,     sharing_methods,    transfer_methods,    buffer_methods,
    dlpack_methods, expression_methods, graph_methods,
};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type) {
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

/* The public functions have a module to themselves, for `import *` and pickle. */
static bool add_public_functions(PyObject *core) {
    PyObject *module = PyImport_AddModule("arrayd._functions"); /* borrowed */
    if (!module || PyModule_AddFunctions(module, elementwise_functions) < 0 ||
        PyModule_AddFunctions(module, view_functions) < 0)
        return false;
    PyObject *codes = function_codes();
    const bool added = PyModule_AddObjectRef(core, "FUNCTIONS", codes) == 0;
    Py_XDECREF(codes);
    return added;
}

static bool fill_module(PyObject *module) {
    for (size_t i = 0; i < sizeof method_tables / sizeof(PyMethodDef *); i++)
        if (PyModule_AddFunctions(module, method_tables[i]) < 0) return false;
    if (!add_type(module, &connection_spec, &connection_type) ||
        !add_type(module, &graph_base_spec, &graph_base_type) ||
        !add_type(module, &array_base_spec, &array_base_type))
        return false;
    array_type = array_base_type;
    package = PyImport_ImportModule("arrayd");
    return package && add_public_functions(module) &&
           PyModule_AddIntConstant(module, "MAX_RANK", AD_MAX_RANK) == 0 &&
           PyModule_AddStringConstant(module, "VERSION", ARRAYD_VERSION) == 0;
}

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "arrayd._core",
                                 .m_doc = "The binding to libarrayd.", .m_size = -1};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill_module(module)) Py_CLEAR(module);
    return module;
}
