/* Graphs. Recording is driven from arrayd._graphs; a replay never leaves C. */
#include "core.h"

#define MAX_INPUTS 16
#define MAX_OUTPUTS 16

/* An instance of arrayd.RecordedGraph. It keeps its connection open. */
typedef struct graph {
    PyObject ob_base;
    ad_graph *handle;
    connection *connection;
    bool gives_tuple; /* even of one output */
} graph;

PyTypeObject *graph_base_type;

static void free_handle(void *handle) {
    ad_graph_free(handle);
}

static void graph_dealloc(PyObject *self) {
    const graph g = *(graph *)self;
    PyTypeObject *type = Py_TYPE(self);
    (PyType_IS_GC(type) ? PyObject_GC_Del : PyObject_Free)(self);
    Py_DECREF(type);
    call_release(free_handle, g.handle, g.connection);
}

static PyObject *graph_call(PyObject *self, PyObject *args, PyObject *keywords) {
    const graph *g = (graph *)self;
    const Py_ssize_t count = PyTuple_Size(args);
    if (count > MAX_INPUTS || (keywords && PyDict_Size(keywords) > 0))
        return PyErr_Format(PyExc_TypeError, "the graph takes %d arrays, by position",
                            ad_graph_input_count(g->handle));
    ad_array *inputs[MAX_INPUTS], *outputs[MAX_OUTPUTS];
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *input = PyTuple_GetItem(args, i);
        if (!is_array(input)) return call_python("_graphs", "refuse_input", "(nO)", i, input);
        inputs[i] = ((array *)input)->handle;
    }
    const int results = ad_graph_output_count(g->handle);
    if (!CALL(ad_graph_replay(g->handle, (int)count, inputs, results, outputs))) return NULL;
    return results == 1 && !g->gives_tuple ? array_wrap(g->connection, outputs[0])
                                           : arrays_wrap(g->connection, results, outputs);
}

static PyObject *get_input_count(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(ad_graph_input_count(((graph *)self)->handle));
}

static PyObject *get_output_count(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(ad_graph_output_count(((graph *)self)->handle));
}

static PyGetSetDef properties[] = {
    {"input_count", get_input_count, .doc = "How many arrays it takes."},
    {"output_count", get_output_count, .doc = "How many arrays it gives."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, graph_dealloc}, {Py_tp_call, graph_call}, {Py_tp_getset, properties}, {0}};

PyType_Spec graph_base_spec = {"arrayd._core.GraphBase", sizeof(graph), .slots = slots,
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE |
                                        Py_TPFLAGS_DISALLOW_INSTANTIATION};

/* graph_make(type, connection, name) opens a graph, or begins one if `name` is left out. */
BINDING(graph_make) {
    connection *owner;
    PyObject *type;
    ad_client *client;
    const char *name = NULL;
    if (!PARSE("open_graph", count == 2 ? "OC" : "OCn", &type, &client, &name)) return NULL;
    if (!PyType_Check(type) || !PyType_IsSubtype((PyTypeObject *)type, graph_base_type))
        return PyErr_Format(PyExc_TypeError, "%R is not a subclass of GraphBase", type);
    graph *g = (graph *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (!g) return NULL;
    g->connection = (connection *)Py_NewRef((PyObject *)owner);
    if (!call_begin() ||
        !call_end((g->handle = name ? ad_graph_open(client, name) : ad_graph_new(client))))
        Py_CLEAR(g);
    return (PyObject *)g;
}

static graph *as_graph(PyObject *object) {
    if (PyObject_TypeCheck(object, graph_base_type)) return (graph *)object;
    return PyErr_Format(PyExc_TypeError, "%R is not a graph", object), NULL;
}

/* graph_input(graph, x) gives a placeholder like `x`. */
BINDING(graph_input) {
    connection *owner;
    PyObject *object;
    ad_array *x;
    const graph *g = PARSE("graph", "OA", &object, &x) ? as_graph(object) : NULL;
    if (!g) return NULL;
    return CALL_TO_ARRAY(g->connection, ad_graph_input(g->handle, ad_dtype_of(x), ad_shape_of(x)));
}

BINDING(graph_capture) {
    connection *owner;
    PyObject *object;
    ad_array *x;
    const graph *g = PARSE("capture", "OA", &object, &x) ? as_graph(object) : NULL;
    return g ? CALL_TO_ARRAY(g->connection, ad_graph_capture(g->handle, x)) : NULL;
}

static PyObject *finish(graph *g, const array_list *outputs, const graph *earlier) {
    if (!call_begin()) return NULL;
    const bool same =
        earlier && earlier->gives_tuple == g->gives_tuple &&
        ad_graph_matches(g->handle, outputs->count, outputs->handles, earlier->handle);
    if (!call_end(same || ad_graph_finish(g->handle, outputs->count, outputs->handles) == AD_OK))
        return NULL;
    return Py_NewRef((PyObject *)(same ? earlier : g));
}

/* graph_finish(graph, outputs, gives_tuple, earlier) gives `earlier`, which may be None, if that is
 * the same graph; otherwise it finishes `graph` and gives that. */
BINDING(graph_finish) {
    connection *owner;
    PyObject *object, *other, *finished = NULL;
    array_list outputs;
    bool gives_tuple;
    if (!PARSE("graph", "OLbO", &object, &outputs, &gives_tuple, &other)) return NULL;
    graph *g = as_graph(object), *earlier = g && other != Py_None ? as_graph(other) : NULL;
    if (g && (earlier || other == Py_None)) {
        g->gives_tuple = gives_tuple;
        finished = finish(g, &outputs, earlier);
    }
    array_list_free(&outputs);
    return finished;
}

BINDING(graph_publish) {
    connection *owner;
    const char *name;
    PyObject *object;
    ad_lifetime lifetime;
    const graph *g = PARSE("publish", "nOi", &name, &object, &lifetime) ? as_graph(object) : NULL;
    return g ? CALL_TO_NONE(ad_graph_publish(name, g->handle, lifetime)) : NULL;
}

PyMethodDef graph_methods[] = {METHOD(graph_make),   METHOD(graph_input),   METHOD(graph_capture),
                               METHOD(graph_finish), METHOD(graph_publish), {0}};
