/* x[key] for keys of ints, slices, None and Ellipsis. Others go to arrayd._indexing. */
#include "core.h"

/* An int for each axis, a new axis in its place, and an ellipsis. */
#define MAX_ITEMS (2 * AD_MAX_RANK + 1)

typedef struct selection {
    int step_count;
    struct step {
        int axis;
        bool drops_axis; /* an int, in `start` */
        int64_t start, stop, stride;
    } steps[AD_MAX_RANK];
    uint64_t new_axes; /* a bit for each axis of the result that None makes */
    int rank;          /* of the result */
    bool is_element;   /* an int for each axis and nothing else, which in NumPy gives no view */
} selection;

typedef enum verdict { FAILED, NOT_BASIC, BASIC } verdict;

static verdict read_slice(PyObject *slice, int axis, int64_t length, selection *s) {
    Py_ssize_t start, stop, stride;
    if (PySlice_Unpack(slice, &start, &stop, &stride) < 0) return FAILED;
    /* Python has filled in the bounds that were left out, so none may read as AD_NONE. */
    if (start != 0 || stop < length || stride != 1)
        s->steps[s->step_count++] = (struct step){axis, false, start + (start == AD_NONE),
                                                  stop + (stop == AD_NONE), stride};
    return BASIC;
}

/* A key that is at fault is not basic either: the Python side words the complaint. */
static verdict read_key(const ad_array *x, PyObject *key, selection *s) {
    const bool is_tuple = PyTuple_Check(key);
    const Py_ssize_t count = is_tuple ? PyTuple_Size(key) : 1;
    if (count > MAX_ITEMS) return NOT_BASIC;
    PyObject *items[MAX_ITEMS];
    int ints = 0, slices = 0, ellipses = 0, nones = 0;
    for (int i = 0; i < count; i++) {
        items[i] = is_tuple ? PyTuple_GetItem(key, i) : key;
        ints += PyLong_CheckExact(items[i]);
        slices += PySlice_Check(items[i]);
        ellipses += items[i] == Py_Ellipsis;
        nones += items[i] == Py_None;
    }
    const ad_shape shape = ad_shape_of(x);
    const int untouched = shape.rank - ints - slices;
    s->rank = shape.rank - ints + nones;
    if (ints + slices + ellipses + nones != count || untouched < 0 || ellipses > 1 ||
        s->rank > AD_MAX_RANK)
        return NOT_BASIC;

    s->step_count = 0;
    s->new_axes = 0;
    s->is_element = s->rank == 0 && !ellipses;
    for (int i = 0, axis = 0, result_axis = 0; i < count; i++) {
        if (items[i] == Py_None) {
            s->new_axes |= (uint64_t)1 << result_axis++;
        } else if (items[i] == Py_Ellipsis) {
            axis += untouched;
            result_axis += untouched;
        } else if (PySlice_Check(items[i])) {
            if (read_slice(items[i], axis, shape.dim[axis], s) == FAILED) return FAILED;
            axis++;
            result_axis++;
        } else {
            struct step *step = &s->steps[s->step_count++];
            *step = (struct step){axis++, true};
            if (!read_clamped(items[i], &step->start)) return FAILED;
        }
    }
    return BASIC;
}

static ad_array *insert_axes(const ad_array *x, const selection *s) {
    const ad_shape from = ad_shape_of(x);
    ad_shape to = {s->rank};
    for (int axis = 0, next = 0; axis < to.rank; axis++)
        to.dim[axis] = s->new_axes >> axis & 1 ? 1 : from.dim[next++];
    return ad_reshape(x, to, AD_ROW_MAJOR, AD_COPY_NEVER);
}

/* Moves on from `view`, which is released unless it is where the walk began. */
static ad_array *advance(const ad_array *x, ad_array *view, ad_array *next) {
    if (view != x) ad_release(view);
    return next;
}

/* Gives x itself if the key selects all of it. The last axis goes first, so that an error numbers
 * the axes as the user does. */
static ad_array *select_view(ad_array *x, const selection *s) {
    ad_array *view = x;
    for (int i = s->step_count - 1; view && i >= 0; i--) {
        const struct step *step = &s->steps[i];
        view = advance(x, view,
                       step->drops_axis
                           ? ad_index(view, step->axis, step->start)
                           : ad_slice(view, step->axis, step->start, step->stop, step->stride));
    }
    return view && s->new_axes ? advance(x, view, insert_axes(view, s)) : view;
}

static ad_array *copy_element(ad_array *x, const selection *s) {
    ad_array *view = select_view(x, s);
    return view ? advance(x, view, ad_copy(view, AD_ROW_MAJOR)) : NULL;
}

static bool is_whole(const selection *s) {
    return !s->step_count && !s->new_axes;
}

static bool is_in_broadcast(const array *x) {
    return x->from_broadcast || is_broadcast(x->handle);
}

static PyObject *slice_of(array *x, const selection *s) {
    if (is_whole(s)) return Py_NewRef((PyObject *)x);
    array *view = (array *)CALL_TO_ARRAY(x->connection, select_view(x->handle, s));
    if (!view) return NULL;
    view->pages = Py_XNewRef(x->pages);
    view->from_broadcast = is_in_broadcast(x);
    return (PyObject *)view;
}

PyObject *array_get_item(PyObject *self, PyObject *key) {
    array *x = (array *)self;
    selection s;
    const verdict kind = read_key(x->handle, key, &s);
    if (kind == FAILED) return NULL;
    if (kind == NOT_BASIC) return call_python("_indexing", "get_item", "(OO)", self, key);
    const bool on_host = ad_placement_of(x->handle) == AD_HOST;
    if (on_host && !x->pages && !(x->pages = PyList_New(0))) return NULL;
    if (!s.is_element) return slice_of(x, &s);
    if (!on_host) return CALL_TO_ARRAY(x->connection, copy_element(x->handle, &s));
    return call_python("_indexing", "copy_element", "(NO)", slice_of(x, &s), x->pages);
}

bool check_target(const array *x) {
    if (!is_in_broadcast(x) || ad_is_read_only(x->handle)) return true; /* the library says that */
    raise_error(AD_OVERLAPPING_WRITE, "assign", "Use a copy, from target.copy().",
                "the target is a broadcast, or part of one, so its elements share memory.");
    return false;
}

static ad_status write_selection(ad_array *x, const selection *s, const ad_operand *value) {
    ad_array *view = select_view(x, s);
    if (!view) return ad_last_error()->code;
    const ad_status status =
        value->array ? ad_assign(view, value->array) : ad_fill(view, value->scalar);
    advance(x, view, NULL);
    return status;
}

int array_set_item(PyObject *self, PyObject *key, PyObject *value) {
    if (!value) {
        raise_error(AD_INVALID_ARGUMENT, "index", "", "an array's elements cannot be deleted.");
        return -1;
    }
    if (!check_target((array *)self)) return -1;
    ad_array *x = ((array *)self)->handle;
    selection s;
    const verdict kind = read_key(x, key, &s);
    if (kind == FAILED) return -1;
    ad_operand operand = {is_array(value) ? ((array *)value)->handle : NULL};
    if (kind == BASIC && (operand.array || read_literal(value, &operand.scalar)))
        return CALL(write_selection(x, &s, &operand)) ? 0 : -1;
    PyObject *done = call_python("_indexing", "set_item", "(OOO)", self, key, value);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

BINDING(check_target) {
    connection *owner;
    ad_array *x;
    return PARSE("scatter_add", "A", &x) && check_target((array *)args[0]) ? Py_NewRef(Py_None)
                                                                           : NULL;
}

PyMethodDef indexing_methods[] = {METHOD(check_target), {0}};
