/* The inside of libarrayd. Functions that take a client need its lock held, unless they say not. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "system/spin.h"
#include "wire/address.h"
#include "wire/arena.h"
#include "wire/codec.h"
#include "wire/frame.h"

/* From here up, memory is worth a round trip to allocate, or a send to start on or to free. */
#define LARGE_BYTES ((size_t)1 << 20)

#define ASK_HOOK_EVERY_MS 100

typedef enum patience {
    PATIENCE_OF_HOOKS, /* a wait lasts until should_give_up() says otherwise */
    PATIENCE_ENDLESS,  /* for what cannot be left half done */
    PATIENCE_NONE
} patience;

struct ad_client {
    /* A thread passes the turnstile to wait for the lock, so one that calls in a loop cannot keep
     * the lock from the others, or from fork(). */
    pthread_mutex_t turnstile, lock;
    atomic_int waiters;          /* while there are none, the turnstile can be skipped */
    _Atomic(ad_array *) dropped; /* released during another thread's turn */
    struct sockaddr_un address;
    char own_gpu[8]; /* the GPU's number if the address is this user's own daemon's; else empty */

    /* The link: one connection to the daemon. */
    int socket;     /* -1 between links */
    uint64_t epoch; /* counts links that have ended */
    bool predicts;  /* the daemon has the same rules as this library */
    bool unavailable[OP_END];
    frame_reader reader;
    char *staging;
    size_t staging_bytes;
    size_t staged_writes_bytes; /* of it, that queued writes may still be using */

    ad_wait_hooks hooks;
    patience patience;
    spinner spinner;
    int unanswered; /* calls sent, whose replies have not been read */

    /* What calls that gave up have left behind. It is seen to before anything else is sent. */
    int abandoned;        /* of the unanswered calls */
    uint8_t *unsent;      /* holds the rest of a frame */
    struct iovec to_send; /* within that */
    ad_error unheard;     /* the first failure among them, for ad_sync() */

    uint8_t *queue; /* the next frame, from its length prefix on */
    size_t queued_bytes;
    int queued_count;
    uint64_t frames_sent;
    int64_t queued_saving; /* bytes of large arrays that the queue frees, less those it makes */

    ad_error ending;        /* why the last link ended */
    bool ending_is_news;    /* no call has reported that yet */
    int child_socket;       /* during fork(): the child's link, or -1 */
    ad_error child_refusal; /* and if there is none, why */

    uint64_t last_handle;
    uint64_t link_handles; /* how many the daemon holds for this link */
    ad_array *arrays;
    ad_graph *graphs;
    ad_client *prev, *next; /* in fork.c's list */
};

/* Where an opened array came from. */
typedef struct origin {
    uint64_t version;
    const char *member; /* follows the name, in the same allocation */
    char name[];
} origin;

/* What the library knows of a storage. An array and its views share one. */
typedef struct backing {
    int refs;
    size_t bytes;
    uint64_t frame;  /* the value of frames_sent when it was made */
    uint64_t id;     /* the handle of its first array */
    bool shared;     /* with another process, by a token or an export */
    bool exported;   /* so calls that use it are waited for */
    uint64_t writes; /* by this process, so that a graph can tell if it has changed */
    origin *origin;
    char *mapping;
    size_t mapping_bytes;
    uint64_t mapping_epoch;
} backing;

struct ad_array {
    ad_client *client;
    uint64_t handle, epoch;
    uint64_t graph; /* for a placeholder, its graph's handle; its own is then an id in that graph */
    backing *backing;
    ad_array *prev, *next, *next_dropped;
    array_desc desc; /* immutable, so it can be read without the lock */
};

/* Counts stop one past their limits, so that the call which uses it can report that. */
struct ad_expr {
    int term_count, capture_count;
    term terms[MAX_TERMS];
    const ad_array *captures[MAX_CAPTURES];
};

/* Lists an op's inputs: `count` operands, then the captures of `expr`, which may be NULL. */
ad_status expr_inputs(const ad_expr *expr, int count, ad_array *const *operands,
                      const ad_array **inputs, ad_error *err);

/* ---- errors.c. No lock is needed. ---------------------------------------------------------- */

void set_last_error(const char *op, ad_error *err);

/* Makes a failure the thread's last error, worded for C. Returns `status`. */
static inline ad_status report(ad_status status, const char *op, ad_error *err) {
    if (status != AD_OK) set_last_error(op, err);
    return status;
}

/* The same, for a call that holds the client's lock: it lets go of that. */
ad_status finish(ad_client *client, ad_status status, const char *op, ad_error *err);

/* Fails a call that was given NULL, and keeps the error of the call that returned the NULL. */
ad_status report_null(const char *op);

/* ---- turns.c ------------------------------------------------------------------------------- */

/* Both take the lock, but the second may give up, and then reports that as a failure of `op`. */
void client_lock(ad_client *client);
ad_status client_enter(ad_client *client, const char *op);
void client_unlock(ad_client *client);

void client_lock_for_fork(ad_client *client); /* it keeps the turnstile too */
void client_unlock_after_fork(ad_client *client, bool in_child);

/* ---- link.c -------------------------------------------------------------------------------- */

void client_may_sleep(const ad_client *client); /* tells its hook */

/* Every call starts here. It makes a new link if the last has ended. */
ad_status link_ready(ad_client *client, ad_error *err);

/* Ends the link, and with it every handle. Queued requests are dropped. */
void link_end(ad_client *client, const ad_error *why);

/* Ends the link, and waits until the daemon has freed all that it held. */
void link_hang_up(ad_client *client);

void link_forget_buffers(ad_client *client); /* the part of that which a forked child needs */

/* Ends the link because it has broken, for the reason in errno value `cause`. */
ad_status link_lost(ad_client *client, int cause, ad_error *err);

/* Ends the link because a reply makes no sense. */
ad_status link_misunderstood(ad_client *client, ad_error *err);

/* Connects to the client's address. Returns 0 or an errno value. */
int link_dial(ad_client *client);

/* ---- exchange.c. Any wait here can end in AD_CANCELLED, which leaves the link whole. -------- */

/* Packs a request behind the queue, for link_queue() or link_send() to commit. `bound` is at least
 * its packed size, or 0 to have that worked out. */
ad_status link_pack(ad_client *client, const Arrayd__Request *request, size_t bound, size_t *bytes,
                    ad_error *err);
ad_status link_queue(ad_client *client, size_t bytes, ad_error *err);
ad_status link_send(ad_client *client, size_t bytes, ad_error *err); /* as the frame's call */
ad_status link_flush(ad_client *client, ad_error *err);

/* link_flush(), unless that would mean waiting for a call that has been given up. */
ad_status link_offer(ad_client *client, ad_error *err);

/* Waits until nothing is left of such calls. */
ad_status link_catch_up(ad_client *client, ad_error *err);

typedef struct reply {
    const Arrayd__Reply *message;
    int descriptor; /* or -1 */
    arena memory;
} reply;

/* Waits for the oldest outstanding reply. Free it if this succeeds; an error reply is a failure. */
ad_status link_receive(ad_client *client, reply *out, ad_error *err);
void reply_free(reply *r);

/* Packs, sends and receives. `out` is NULL if only success matters. */
ad_status link_call(ad_client *client, const Arrayd__Request *request, reply *out, ad_error *err);

/* Calls a request that gives a descriptor. The first gives it to the caller; the second maps it,
 * in place of the mapping at *data if that is not NULL. */
ad_status link_call_for_descriptor(ad_client *client, const Arrayd__Request *request,
                                   int *descriptor, size_t *bytes, ad_error *err);
ad_status link_map(ad_client *client, const Arrayd__Request *request, bool writable, char **data,
                   size_t *bytes, ad_error *err);

/* REQUEST(READ, read, &message) is a Request of that kind. */
#define REQUEST(KIND, member, message)                                               \
    (&(const Arrayd__Request){PROTOBUF_C_MESSAGE_INIT(&arrayd__request__descriptor), \
                              ARRAYD__REQUEST__KIND_##KIND,                          \
                              {.member = (message)}})
#define EMPTY_REQUEST(KIND, member) REQUEST(KIND, member, &(Arrayd__Empty)ARRAYD__EMPTY__INIT)

/* ---- own_daemon.c -------------------------------------------------------------------------- */

/* Connects to this user's own daemon, and starts it if none listens. Sets *started if it did. */
ad_status own_daemon_dial(ad_client *client, bool *started, ad_error *err);

/* Replaces the error of a daemon that hung up while starting with the last line of its log. */
void own_daemon_explain(const ad_client *client, ad_error *err);

/* ---- array.c ------------------------------------------------------------------------------- */

/* Makes arrays with fresh handles and backings, before the request that fills them is sent, so that
 * nothing can fail after it. Then either adopt or discard each. */
ad_status arrays_create(ad_client *client, int count, ad_array **out, ad_error *err);
void array_adopt(ad_array *x, const ad_array *viewing); /* `viewing` is NULL for a new storage */
void arrays_discard(int count, ad_array **arrays);      /* sets each to NULL */

/* arrays_discard(), after their request has failed with `status`. Returns that. */
ad_status arrays_fail(ad_status status, int count, ad_array **arrays);

/* Sets the arrays' descriptions from a reply. */
ad_status arrays_describe(ad_client *client, const reply *r, int count, ad_array *const *arrays,
                          ad_error *err);

/* Checks that `x` can be used on the client's present link, and revives it if it was opened. */
ad_status array_ready(ad_client *client, const ad_array *x, ad_error *err);

/* Readies the link and the array. */
ad_status array_begin(const ad_array *x, ad_error *err);

void array_free(ad_array *x); /* an adopted one, telling the daemon nothing */
void array_release(ad_array *x);

/* Queues a release, and sends it if it is urgent. A failure is left for the next call to report. */
void handle_release(ad_client *client, uint64_t handle, bool urgent);

/* If the request that was to make a handle was given up, the daemon may make it all the same. This
 * releases it then. Returns `status`. */
ad_status handle_disown(ad_client *client, uint64_t handle, ad_status status);

/* ---- record.c and graph.c ------------------------------------------------------------------ */

/* Adds an op to the graph of one of its inputs, and gives placeholders for its results. */
ad_status record_op(const ad_array *placeholder, op_node *node, const ad_array *const *inputs,
                    ad_array **outputs, ad_error *err);
void graph_free(ad_graph *graph);

/* submit(), for a caller that holds the lock and has set node->input_count. */
ad_status submit_locked(ad_client *client, op_node *node, const ad_array *const *inputs,
                        int output_count, ad_array **outputs, ad_error *err);

/* ---- client.c and submit.c. These take the lock, and report their own errors. -------------- */

ad_status client_call(ad_client *client, const char *op, const Arrayd__Request *request,
                      reply *out);

/* Runs an op with node->code and node->params set. `client` is used only if there are no inputs. On
 * failure every output is NULL. */
ad_status submit(ad_client *client, op_node *node, int input_count, const ad_array *const *inputs,
                 int output_count, ad_array **outputs);

/* The same for an op with one result. */
ad_array *submit_one(ad_client *client, op_code code, const op_params *params, int input_count,
                     const ad_array *const *inputs);

/* ---- names.c ------------------------------------------------------------------------------- */

ad_status array_revive(ad_array *x, ad_error *err);

/* ad_open_group() of one version, or of any if that is 0. It takes the lock and reports errors. */
ad_status open_version(ad_client *client, const char *name, uint64_t version, int count,
                       const char *const *members, ad_array **arrays);

/* ---- fork.c. Call these without the lock. -------------------------------------------------- */

int fork_prepare_once(void); /* returns 0 or an errno value */
void fork_watch(ad_client *client);
void fork_unwatch(ad_client *client); /* it also ends the link, so that no child inherits it */
