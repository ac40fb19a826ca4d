/* A connection to one daemon, and the calls on it as a whole. */
#include "core.h"

static void disconnect(void *client) {
    ad_disconnect(client);
}

static void connection_dealloc(PyObject *self) {
    ad_client *client = ((connection *)self)->client;
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
    call_release(disconnect, client, NULL);
}

static PyObject *get_socket(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_DecodeFSDefault(ad_socket_of(((connection *)self)->client));
}

static PyGetSetDef properties[] = {{"socket", get_socket}, {0}};
static PyType_Slot slots[] = {{Py_tp_dealloc, connection_dealloc}, {Py_tp_getset, properties}, {0}};

PyType_Spec connection_spec = {"arrayd._core.Connection", sizeof(connection), .slots = slots,
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION};

static PyObject *connect_later(const char *socket, int gpu) {
    connection *made = (connection *)PyType_GenericAlloc(connection_type, 0);
    if (made && !(call_begin() && call_end((made->client = ad_connect_later(socket, gpu))) &&
                  call_install_hooks(made->client)))
        Py_CLEAR(made);
    return (PyObject *)made;
}

BINDING(connect_later) {
    connection *owner;
    PyObject *socket, *path = NULL;
    int gpu;
    if (!PARSE("connect", "Oi", &socket, &gpu)) return NULL;
    if (socket != Py_None && !PyUnicode_FSConverter(socket, &path)) return NULL;
    PyObject *made = connect_later(path ? PyBytes_AsString(path) : NULL, gpu);
    Py_XDECREF(path);
    return made;
}

BINDING(flush) {
    connection *owner;
    ad_client *client;
    return PARSE("flush", "C", &client) ? CALL_TO_NONE(ad_flush(client)) : NULL;
}

BINDING(sync) {
    connection *owner;
    ad_client *client;
    return PARSE("sync", "C", &client) ? CALL_TO_NONE(ad_sync(client)) : NULL;
}

/* ---- Reports ------------------------------------------------------------------------------- */

static PyObject *text_object(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

#define NUMBER(from, field) #field, PyLong_FromUnsignedLongLong((from)->field)
#define TEXT(from, field) #field, text_object((from)->field)

static PyObject *amounts_object(const ad_amounts *a) {
    return Py_BuildValue("{sNsNsNsNsNsNsN}", NUMBER(a, device_bytes), NUMBER(a, host_bytes),
                         NUMBER(a, disk_bytes), NUMBER(a, handles), NUMBER(a, connections),
                         NUMBER(a, host_arrays), NUMBER(a, named_arrays));
}

static PyObject *info_object(const ad_info *i) {
    return Py_BuildValue(
        "{sNsNsNsNsy# sNsNsNsNsN sNsNsNsN sNsNsNsN sNsN sNsNsNsNsN}", TEXT(i, version),
        TEXT(i, backend), TEXT(i, device), TEXT(i, libraries), "gpu_uuid", i->gpu_uuid,
        (Py_ssize_t)sizeof i->gpu_uuid, NUMBER(i, device_bytes_total), NUMBER(i, device_bytes_used),
        NUMBER(i, host_bytes_used), NUMBER(i, user_quota), NUMBER(i, connections),
        NUMBER(i, handles), NUMBER(i, launches), NUMBER(i, packs), NUMBER(i, scratch_bytes),
        NUMBER(i, user_device_bytes), NUMBER(i, user_host_bytes), NUMBER(i, user_disk_bytes),
        NUMBER(i, user_handles), "limits", amounts_object(&i->limits), "quotas",
        amounts_object(&i->quotas), NUMBER(i, max_frame_bytes), NUMBER(i, max_rank),
        NUMBER(i, max_handles), NUMBER(i, max_elements), NUMBER(i, max_multiply_adds));
}

BINDING(info) {
    connection *owner;
    ad_client *client;
    ad_info info;
    return PARSE("info", "C", &client) && CALL(ad_get_info(client, &info)) ? info_object(&info)
                                                                           : NULL;
}

static PyObject *activity_object(const void *rows, size_t index) {
    const ad_activity *a = (const ad_activity *)rows + index;
    return Py_BuildValue("{sNsNsNsNsNsNsNsNsN}", NUMBER(a, id), NUMBER(a, user), NUMBER(a, pid),
                         TEXT(a, process), NUMBER(a, device_bytes), NUMBER(a, host_bytes),
                         NUMBER(a, requests), NUMBER(a, errors), NUMBER(a, device_nanoseconds));
}

static PyObject *entry_object(const void *rows, size_t index) {
    const ad_entry *e = (const ad_entry *)rows + index;
    return Py_BuildValue(
        "{sNsNsNsNsNsNsNsNsNsNsNsNsNsN}", TEXT(e, name), TEXT(e, member), NUMBER(e, owner),
        NUMBER(e, audience), NUMBER(e, group), NUMBER(e, version), "published",
        PyLong_FromLongLong(e->published), "transient",
        PyBool_FromLong(e->lifetime == AD_TRANSIENT), "loaded", PyBool_FromLong(e->loaded),
        "damaged", PyBool_FromLong(e->damaged), "shape", shape_object(&e->traits.shape), "dtype",
        dtype_object(e->traits.dtype), NUMBER(&e->traits, placement), NUMBER(e, holders));
}

/* Frees `rows`. */
static PyObject *rows_to_list(void *rows, size_t count,
                              PyObject *(*convert)(const void *, size_t)) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *row = convert(rows, i);
        if (!row || PyList_SetItem(list, (Py_ssize_t)i, row) < 0) Py_CLEAR(list);
    }
    free(rows);
    return list;
}

BINDING(activity) {
    connection *owner;
    ad_client *client;
    ad_activity *rows;
    size_t length;
    if (!PARSE("activity", "C", &client) || !CALL(ad_get_activity(client, &rows, &length)))
        return NULL;
    return rows_to_list(rows, length, activity_object);
}

BINDING(list_names) {
    connection *owner;
    ad_client *client;
    ad_entry *rows;
    size_t length;
    const char *name = NULL;
    if (!PARSE("list_names", count == 1 ? "C" : "Cn", &client, &name) ||
        !CALL(ad_list_name(client, name, &rows, &length)))
        return NULL;
    return rows_to_list(rows, length, entry_object);
}

BINDING(metrics) {
    connection *owner;
    ad_client *client;
    char *text;
    if (!PARSE("metrics", "C", &client) || !CALL(ad_get_metrics(client, &text))) return NULL;
    PyObject *result = text_object(text);
    free(text);
    return result;
}

PyMethodDef connection_methods[] = {
    METHOD(connect_later), METHOD(flush),      METHOD(sync),    METHOD(info),
    METHOD(activity),      METHOD(list_names), METHOD(metrics), {0}};
