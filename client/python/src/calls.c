/* Calling libarrayd: the GIL, signals, fork() and errors.
 *
 * A call keeps the GIL until it has to wait, and then goes without it until it has returned. So no
 * thread waits for a client's lock while it holds the GIL, and the main thread can take the GIL in
 * the middle of a wait to run signal handlers. */
#include "core.h"

#include <pthread.h>
#include <unistd.h>

typedef struct late_release {
    void (*release)(void *thing);
    void *thing;
    connection *owner;
    struct late_release *next;
} late_release;

static _Thread_local struct thread_state {
    enum { OUTSIDE, CALLING, IN_HANDLERS } phase;
    PyObject *interruption; /* what a signal handler has raised */
    PyThreadState *parked;  /* set while the GIL is let go */
    late_release *late;
} this_thread;

/* fork() is the exception to the rule above: it waits for every client with the GIL held. It holds
 * this meanwhile, and the main thread runs handlers only if it can have this at once. */
static pthread_mutex_t handlers_gate = PTHREAD_MUTEX_INITIALIZER;

static void before_waiting(void) {
    struct thread_state *t = &this_thread;
    if (t->phase == CALLING && !t->parked) t->parked = PyEval_SaveThread();
}

static void unpark(struct thread_state *t) {
    PyThreadState *parked = t->parked;
    t->parked = NULL;
    if (parked) PyEval_RestoreThread(parked);
}

/* Gives what a handler raised, if any did. A deallocator may have an exception on its way. */
static PyObject *run_handlers(void) {
    PyObject *earlier[3], *type, *value, *traceback;
    PyErr_Fetch(&earlier[0], &earlier[1], &earlier[2]);
    PyErr_CheckSignals();
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback) PyException_SetTraceback(value, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    PyErr_Restore(earlier[0], earlier[1], earlier[2]);
    return value;
}

static bool should_give_up(void) {
    struct thread_state *t = &this_thread;
    if (t->phase != CALLING) return false;
    if (t->interruption) return true;
    /* Python runs handlers in the main thread alone. Any other that asked for the GIL while the
     * interpreter was exiting would be ended on the spot, with the client's lock held. */
    if (gettid() != getpid() || pthread_mutex_trylock(&handlers_gate) != 0) return false;
    t->phase = IN_HANDLERS;
    unpark(t);
    t->interruption = run_handlers();
    t->phase = CALLING;
    before_waiting();
    pthread_mutex_unlock(&handlers_gate);
    return t->interruption != NULL;
}

static void close_gate(void) {
    if (this_thread.phase == IN_HANDLERS || pthread_mutex_trylock(&handlers_gate) == 0) return;
    const PyGILState_STATE held = PyGILState_Ensure(); /* not every caller of fork() has it */
    PyThreadState *parked = PyEval_SaveThread();
    pthread_mutex_lock(&handlers_gate);
    PyEval_RestoreThread(parked);
    PyGILState_Release(held);
}

static void open_gate(void) {
    if (this_thread.phase != IN_HANDLERS) pthread_mutex_unlock(&handlers_gate);
}

bool call_install_hooks(ad_client *client) {
    /* The library registered its handlers for the first client, so these run before its own. */
    static bool registered;
    if (!registered && pthread_atfork(close_gate, open_gate, open_gate) != 0)
        return PyErr_NoMemory(), false;
    registered = true;
    ad_set_wait_hooks(client, (ad_wait_hooks){before_waiting, should_give_up});
    return true;
}

static PyObject *raise_made(PyObject *exception) {
    if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *raise_error(ad_status code, const char *op, const char *hint, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *message = PyUnicode_FromFormatV(format, values);
    va_end(values);
    return raise_made(
        call_python("_errors", "error", "(ssNs)", ad_status_name(code), op, message, hint));
}

static PyObject *traits_object(const ad_traits *traits) {
    return Py_BuildValue("(NNi)", shape_object(&traits->shape), dtype_object(traits->dtype),
                         (int)traits->placement);
}

static void raise_last_error(void) {
    const ad_error e = *ad_last_error(); /* a finaliser may cause another from here on */
    raise_made(call_python("_errors", "from_library", "(syiyNNyiy)", ad_status_name(e.code), e.op,
                           e.operand, e.operand_name, traits_object(&e.expected),
                           traits_object(&e.actual), e.message, (int)e.fix, e.hint));
}

static int raise_pending(void *exception) {
    raise_made(exception);
    return -1;
}

/* Leaves the library. A release cannot raise, and a call that succeeded must hand over its results,
 * so then a handler's exception comes at Python's next step. */
static void leave(struct thread_state *t, bool succeeded) {
    PyObject *interruption = t->interruption;
    t->phase = OUTSIDE;
    t->interruption = NULL;
    unpark(t);
    if (!succeeded && interruption)
        raise_made(interruption);
    else if (!succeeded)
        raise_last_error();
    else if (interruption && Py_AddPendingCall(raise_pending, interruption) < 0)
        Py_DECREF(interruption);

    late_release *next = t->late;
    t->late = NULL;
    while (next) {
        const late_release late = *next;
        free(next);
        next = late.next;
        call_release(late.release, late.thing, late.owner);
    }
}

void call_release(void (*release)(void *thing), void *thing, connection *owner) {
    struct thread_state *t = &this_thread;
    if (t->phase != OUTSIDE) {
        late_release *late = malloc(sizeof *late);
        if (!late) return; /* then it goes with the process */
        *late = (late_release){release, thing, owner, t->late};
        t->late = late;
        return;
    }
    /* The daemon frees everything when the process goes, and an abandoned thread may be waiting. */
    if (!Py_IsInitialized()) return;
    t->phase = CALLING;
    release(thing);
    leave(t, true);
    Py_XDECREF((PyObject *)owner);
}

bool call_begin(void) {
    struct thread_state *t = &this_thread;
    if (t->phase == OUTSIDE) {
        t->phase = CALLING;
        return true;
    }
    raise_error(
        AD_UNSUPPORTED, "", "Set a flag there, or raise, and make the call afterwards.",
        "a signal handler cannot use arrayd while the call that it interrupted is waiting.");
    return false;
}

bool call_end(bool succeeded) {
    leave(&this_thread, succeeded);
    return succeeded;
}

PyObject *call_end_with_array(connection *owner, ad_array *result) {
    return call_end(result != NULL) ? array_wrap(owner, result) : NULL;
}
