#include "rig.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#include "device.h"
#include "ops/rows.h"
#include "rules/text.h"
#include "store/tokens.h"

#define PATIENCE_MICROSECONDS 50000
#define TIGHT_ALLOWANCE_BYTES 256
#define MAX_PEERS 4

static char directory[] = "/dev/shm/arrayd-fuzz-XXXXXX"; /* where syncing is free */
static options settings[RIG_BACKENDS];
static service services[RIG_BACKENDS];

static rig_backend current;
static uint64_t descriptors_at_start;
static connection *forked;
static bool scratch_is_tight;

/* These two are shared with the timer's signal handler. */
static connection *_Atomic serving;
static atomic_bool out_of_time;

/* ---- What the linker puts in place of the daemon's own functions, and of the user database -- */

__typeof__(device_open) __wrap_device_open;
__typeof__(server_start) __wrap_server_start;
__typeof__(scratch_budget) __wrap_scratch_budget, __real_scratch_budget;
__typeof__(getpwnam_r) __wrap_getpwnam_r;

ad_status __wrap_device_open(device_choice choice, const backend_config *config, backend *host,
                             backend **out, ad_error *err) {
    *out = host;
    return choice == DEVICE_CPU ? AD_OK : arrayd_module_open(config, out, err);
}

ad_status __wrap_server_start(connection *c, ad_error *err) {
    (void)err;
    require(!forked, "a forked connection was not taken");
    fcntl(c->socket, F_SETFL, O_NONBLOCK);
    forked = c;
    return AD_OK;
}

/* An inconsistent comparator or an unsorted table may give results that depend on the budget. No
 * other op's may, so those always have a tight one on one back end. The daemon's budget for no
 * operands is its fixed allowance. */
size_t __wrap_scratch_budget(const op_node *node) {
    static const op_node no_operands;
    const bool may_differ = node->code == OP_SEARCHSORTED ||
                            (node->code == OP_SORT && node->params.ordering.less.count > 0);
    const size_t budget = __real_scratch_budget(node);
    if (!scratch_is_tight && (current == RIG_CPU || may_differ)) return budget;
    return budget - __real_scratch_budget(&no_operands) + TIGHT_ALLOWANCE_BYTES;
}

int __wrap_getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t bytes,
                      struct passwd **found) {
    (void)buffer, (void)bytes;
    *entry = (struct passwd){.pw_uid = RIG_USER + (strcmp(name, "u1") == 0)};
    *found = strcmp(name, "u0") == 0 || strcmp(name, "u1") == 0 ? entry : NULL;
    return 0;
}

/* ---- The daemon ---------------------------------------------------------------------------- */

static void on_timer(int number) {
    (void)number;
    connection *c = serving;
    out_of_time = true;
    if (c) c->tenant.cancelled = true;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *where) {
    (void)about, (void)kind, (void)where;
    return remove(path);
}

static void remove_directory(void) {
    nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void open_service(rig_backend which) {
    options *chosen = &settings[which];
    char socket[sizeof directory + 16];
    snprintf(socket, sizeof socket, "%s/socket%d", directory, which);
    snprintf(chosen->state_dir, sizeof chosen->state_dir, "%s/state%d", directory, which);
    chosen->device = which == RIG_CPU ? DEVICE_CPU : DEVICE_CUDA;
    for (resource what = 0; what < RESOURCE_END; what++)
        chosen->quota.of[what] = UNLIMITED;
    uint64_t *quota = chosen->quota.of;
    quota[RESOURCE_DEVICE_BYTES] = quota[RESOURCE_HOST_BYTES] = RIG_MEMORY_QUOTA;
    quota[RESOURCE_DISK_BYTES] = 40 << 10;
    quota[RESOURCE_HANDLES] = 96;
    quota[RESOURCE_NAMED_ARRAYS] = 6;
    quota[RESOURCE_CONNECTIONS] = MAX_PEERS;
    ad_error err;
    require(socket_address(socket, &chosen->address, &err) == AD_OK &&
                service_open(&services[which], chosen, &err) == AD_OK,
            "%s", err.message);
}

/* A bit for each of the first 64. */
static uint64_t open_descriptors(void) {
    struct pollfd all[64];
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = (struct pollfd){.fd = (int)i};
    require(poll(all, COUNT_OF(all), 0) >= 0, "poll: %s", strerror(errno));
    uint64_t set = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        set |= (uint64_t)(all[i].revents != POLLNVAL) << i;
    return set;
}

static void set_timer(suseconds_t microseconds) {
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
}

static void set_device_quota(uint64_t bytes) {
    ledger *book = &services[current].store.ledger;
    policy next = {book->policy.capacity, book->policy.quota};
    next.quota.of[RESOURCE_DEVICE_BYTES] = bytes;
    ledger_set_policy(book, next);
}

void rig_make_room_for_table(void) {
    set_device_quota(5 << 20);
    set_timer(16 * PATIENCE_MICROSECONDS);
}

service *rig_begin(rig_backend which) {
    if (!services[0].workers) {
        require(mkdtemp(directory), "cannot make %s", directory);
        atexit(remove_directory);
        signal(SIGVTALRM, on_timer);
        for (rig_backend each = 0; each < RIG_BACKENDS; each++)
            open_service(each);
    }
    current = which;
    set_device_quota(RIG_MEMORY_QUOTA);
    descriptors_at_start = open_descriptors();
    out_of_time = false;
    scratch_is_tight = false;
    set_timer(PATIENCE_MICROSECONDS);
    return &services[which];
}

bool rig_ran_out_of_time(void) {
    return out_of_time;
}

void rig_tighten_scratch(void) {
    scratch_is_tight = true;
}

static void load_names(void) {
    ad_error err;
    require(names_create(&services[current].janitor, settings[current].state_dir, &err) == AD_OK,
            "%s", err.message);
}

void rig_reload_names(void) {
    names_destroy(&services[current].janitor);
    load_names();
}

static void delete_stored_files(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/names", settings[current].state_dir);
    DIR *files = opendir(path);
    require(files, "cannot open %s", path);
    for (const struct dirent *file; (file = readdir(files));) {
        require(strncmp(file->d_name, "tmp.", 4) != 0, "%s was left behind", file->d_name);
        if (file->d_type == DT_REG) unlinkat(dirfd(files), file->d_name, 0);
    }
    closedir(files);
}

static bool ledger_is_zero(ledger *book) {
    static const amounts zero;
    bool clear = memcmp(&book->used, &zero, sizeof zero) == 0;
    for (const account *a = book->accounts; a; a = a->hh.next)
        clear &= memcmp(&a->used, &zero, sizeof zero) == 0;
    return clear;
}

void rig_end(void) {
    service *s = &services[current];
    set_timer(0);
    tokens_destroy(&s->janitor);
    s->store.tokens = tokens_create();
    if (!ledger_is_zero(&s->store.ledger)) {
        names_destroy(&s->janitor);
        delete_stored_files();
        load_names();
    }
    ad_error err;
    s->janitor.device.busy = true; /* so that what it has just released is really freed */
    require(lane_wait(&s->janitor.device, &err) == AD_OK, "%s", err.message);
    require(ledger_is_zero(&s->store.ledger), "the ledger is not back to zero");
    require(open_descriptors() == descriptors_at_start, "a descriptor was left open");
}

/* ---- Clients ------------------------------------------------------------------------------- */

static void peer_init(peer *p, connection *served, int socket) {
    p->served = served;
    p->socket = socket;
    p->reader = (frame_reader){0};
    p->descriptor = -1;
    arena_init(&p->memory, 0);
}

void peer_connect(peer *p, uid_t user) {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0, "no socket pair");
    const credentials who = {user, 1, &(gid_t){user}};
    connection *c;
    ad_error err;
    require(connection_create(NULL, &services[current].store, ends[0], &who, &c, &err) == AD_OK &&
                tenant_open(&c->tenant, &err) == AD_OK,
            "%s", err.message);
    peer_init(p, c, ends[1]);
}

void peer_take_child(peer *parent, peer *child) {
    require(forked && parent->descriptor >= 0, "Fork gave no connection");
    fcntl(parent->descriptor, F_SETFL, O_NONBLOCK);
    peer_init(child, forked, parent->descriptor);
    parent->descriptor = -1;
    forked = NULL;
}

static void forget_reply(peer *p) {
    arena_free(&p->memory);
    if (p->descriptor >= 0) close(p->descriptor);
    p->descriptor = -1;
}

static void end_connection(connection *c) {
    c->tenant.cancelled = true;
    connection_serve(c);
    close(c->socket);
    connection_free(c);
}

void peer_hang_up(peer *p) {
    if (!p->served) return;
    forget_reply(p);
    frame_reader_free(&p->reader);
    close(p->socket);
    end_connection(p->served);
    if (forked) end_connection(forked);
    p->served = forked = NULL;
}

void peer_send(peer *p, const void *data, size_t bytes) {
    require(write(p->socket, data, bytes) == (ssize_t)bytes, "the socket is full");
}

bool peer_serve(peer *p) {
    serving = p->served;
    const bool goes_on = !out_of_time && connection_serve_frame(p->served);
    serving = NULL;
    return goes_on;
}

static void check_error(const Arrayd__Error *error) {
    require(error->code != ARRAYD__CODE__CODE_OK &&
                error->code != ARRAYD__CODE__CODE_INTERNAL_ERROR && error->message[0],
            "error %d: %s", error->code, error->message);
    const char *texts[] = {error->op, error->operand_name, error->message, error->hint};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char printable[256];
        snprintf(printable, sizeof printable, "%s", texts[i]);
        text_make_printable(printable);
        require(strcmp(printable, texts[i]) == 0, "this is not printable UTF-8: %s", printable);
    }
}

const Arrayd__Reply *peer_receive(peer *p) {
    forget_reply(p);
    const uint8_t *frame;
    size_t bytes;
    const int failure = frame_receive(&p->reader, p->socket, &frame, &bytes, &p->descriptor);
    require(failure == 0 || failure == EAGAIN, "no reply: %s", strerror(failure));
    if (failure) {
        p->descriptor = -1;
        return NULL;
    }
    arena_init(&p->memory, bytes);
    const Arrayd__Reply *reply = arrayd__reply__unpack(&p->memory.allocator, bytes, frame);
    require(reply, "a reply does not unpack");
    if (reply->error) check_error(reply->error);
    return reply;
}

ProtobufCBinaryData frame_of(const Arrayd__Request *request, bool queued) {
    static uint8_t frame[MAX_FRAME_BYTES];
    uint8_t *envelope = frame + FRAME_PREFIX_BYTES;
    const size_t bytes = arrayd__request__pack(request, envelope + ENVELOPE_HEADER_BYTES);
    envelope_write(envelope, queued ? ENVELOPE_QUEUED : ENVELOPE_CALL, bytes);
    const uint32_t length = (uint32_t)(ENVELOPE_HEADER_BYTES + bytes);
    memcpy(frame, &length, sizeof length);
    return (ProtobufCBinaryData){FRAME_PREFIX_BYTES + length, frame};
}

const Arrayd__Reply *peer_request(peer *p, ProtobufCBinaryData frame, bool queued) {
    if (out_of_time) return NULL;
    peer_send(p, frame.data, frame.len);
    require(peer_serve(p) || out_of_time, "a well-formed frame ended the connection");
    if (queued || out_of_time) return NULL;
    const Arrayd__Reply *reply = peer_receive(p);
    require(reply && frame_reader_is_empty(&p->reader), "a call did not get exactly one reply");
    return reply;
}

const array_desc *peer_peek(const peer *p, uint64_t id) {
    const handle *h;
    HASH_FIND(hh, p->served->tenant.handles, &id, sizeof id, h);
    if (!h || !h->storage) return NULL;
    require(desc_size(&h->desc) == 0 || desc_fits(&h->desc, h->storage->bytes),
            "a view lies outside its storage");
    return &h->desc;
}
