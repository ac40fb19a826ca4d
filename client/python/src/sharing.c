/* Named arrays and tokens. */
#include "core.h"

BINDING(publish) {
    connection *owner;
    const char *name;
    ad_array *x;
    ad_lifetime lifetime;
    if (!PARSE("publish", "nAi", &name, &x, &lifetime)) return NULL;
    return CALL_TO_NONE(ad_publish(name, x, lifetime));
}

/* The texts of a tuple of str, which last as long as it does. PyMem_Free() the result. */
static const char **read_members(const char *op, PyObject *tuple, int *count) {
    const Py_ssize_t length = PyTuple_Size(tuple);
    if (length < 0) return NULL;
    const char **members = length < INT_MAX ? PyMem_Calloc((size_t)length, sizeof(char *)) : NULL;
    if (!members) return PyErr_NoMemory(), NULL;
    for (*count = 0; *count < length; ++*count) {
        connection *none;
        PyObject *member = PyTuple_GetItem(tuple, *count);
        if (!parse(op, &member, 1, &none, "n", &members[*count])) return PyMem_Free(members), NULL;
    }
    return members;
}

BINDING(publish_group) {
    connection *owner;
    const char *name;
    PyObject *names, *done = NULL;
    array_list arrays;
    ad_lifetime lifetime;
    if (!PARSE("publish", "nOLi", &name, &names, &arrays, &lifetime)) return NULL;
    int length;
    const char **members = read_members("publish", names, &length);
    if (members && length != arrays.count)
        PyErr_SetString(PyExc_ValueError, "each member needs one array");
    else if (members)
        done = CALL_TO_NONE(ad_publish_group(name, length, members, arrays.handles, lifetime));
    PyMem_Free(members);
    array_list_free(&arrays);
    return done;
}

BINDING(open) {
    connection *owner;
    ad_client *client;
    const char *name;
    return PARSE("open", "Cn", &client, &name) ? CALL_TO_ARRAY(owner, ad_open(client, name)) : NULL;
}

BINDING(open_group) {
    connection *owner;
    ad_client *client;
    const char *name;
    PyObject *names, *opened = NULL;
    if (!PARSE("open", "CnO", &client, &name, &names)) return NULL;
    int length;
    const char **members = read_members("open", names, &length);
    if (!members) return NULL;
    ad_array **arrays = PyMem_Calloc((size_t)length, sizeof(ad_array *));
    if (!arrays)
        PyErr_NoMemory();
    else if (CALL(ad_open_group(client, name, length, members, arrays)))
        opened = arrays_wrap(owner, length, arrays);
    PyMem_Free(arrays);
    PyMem_Free(members);
    return opened;
}

BINDING(is_current) {
    connection *owner;
    ad_array *x;
    bool current;
    if (!PARSE("is_current", "A", &x) || !CALL(ad_is_current(x, &current))) return NULL;
    return PyBool_FromLong(current);
}

BINDING(grant) {
    connection *owner;
    ad_client *client;
    const char *name;
    ad_audience audience;
    int64_t group;
    if (!PARSE("grant", "Cnil", &client, &name, &audience, &group)) return NULL;
    if (group < 0 || group > UINT32_MAX)
        return raise_error(AD_INVALID_ARGUMENT, "grant", "", "%lld is not a Unix group's id.",
                           (long long)group);
    return CALL_TO_NONE(ad_grant(client, name, audience, (uint32_t)group));
}

BINDING(remove) {
    connection *owner;
    ad_client *client;
    const char *name;
    return PARSE("remove", "Cn", &client, &name) ? CALL_TO_NONE(ad_remove(client, name)) : NULL;
}

BINDING(share) {
    connection *owner;
    ad_array *x;
    ad_access access;
    int seconds, linger;
    ad_token token;
    if (!PARSE("share", "Aiii", &x, &access, &seconds, &linger) ||
        !CALL(ad_share_with(x, access, seconds, linger, &token)))
        return NULL;
    return PyUnicode_FromString(token.text);
}

BINDING(attach) {
    connection *owner;
    ad_client *client;
    const char *text;
    ad_token token = {""};
    if (!PARSE("attach", "Cn", &client, &text)) return NULL;
    if (strlen(text) >= sizeof token.text)
        return raise_error(AD_NOT_FOUND, "attach", "Pass what share() returned.",
                           "the text is too long to be a token.");
    memcpy(token.text, text, strlen(text));
    return CALL_TO_ARRAY(owner, ad_attach(client, &token));
}

PyMethodDef sharing_methods[] = {
    METHOD(publish), METHOD(publish_group), METHOD(open),  METHOD(open_group), METHOD(is_current),
    METHOD(grant),   METHOD(remove),        METHOD(share), METHOD(attach),     {0}};
