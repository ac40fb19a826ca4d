/* The steps that move data, name arrays and pass them on. */
#include "script.h"

#include <stdio.h>
#include <sys/mman.h>

#include "wire/codec.h"

#define MAX_STEPS 64
#define MAX_GROUP 3

static Arrayd__Empty empty = ARRAYD__EMPTY__INIT;

const Arrayd__Reply *script_send(script *s, const Arrayd__Request *request, bool queued) {
    if (s->gathering) return script_gather(s, request), NULL;
    const ProtobufCBinaryData frame = frame_of(request, queued);
    const Arrayd__Reply *reply = peer_request(&s->actor->peer, frame, queued);
    if (s->observe && !rig_ran_out_of_time()) s->observe(request, frame, reply);
    return reply && !reply->error ? reply : NULL;
}

static const Arrayd__Reply *call(script *s, const Arrayd__Request *request) {
    return script_send(s, request, rarely(&s->in));
}

uint64_t script_old_handle(script *s) {
    const int pick = choose(&s->in, 256);
    const uint64_t last = s->actor->last_handle,
                   age = (uint64_t)(pick < 128 ? pick % 2 : pick % 32);
    return pick == 255 || last == 0 ? age : last - age % last;
}

uint64_t script_new_handle(script *s) {
    return choose(&s->in, 128) == 127 ? script_old_handle(s) : ++s->actor->last_handle;
}

static void release(script *s) {
    uint64_t handles[4];
    const size_t count = 1 + (size_t)choose(&s->in, COUNT_OF(handles));
    for (size_t i = 0; i < count; i++)
        handles[i] = script_old_handle(s);
    Arrayd__Release message = {MESSAGE(release), count, handles};
    script_send(s, REQUEST(RELEASE, release, &message), choose(&s->in, 2));
}

/* The fields that Read and Write share. Returns the range's bytes, if those fit a request. */
static size_t choose_range(script *s, Arrayd__Read *out) {
    choices *c = &s->in;
    *out = (Arrayd__Read){MESSAGE(read), script_old_handle(s)};
    const array_desc *desc = peer_peek(&s->actor->peer, out->handle);
    const int64_t item = desc ? (int64_t)ad_dtype_size(desc->dtype) : 1;
    const int64_t size = desc ? desc_size(desc) : 0, most = MAX_DATA_BYTES / item;
    out->count = size < most ? size : most;
    if (choose(c, 3) == 2) {
        out->first = size * choose(c, 16) / 16;
        out->count = out->count * choose(c, 16) / 16;
        if (out->count > size - out->first) out->count = size - out->first;
    }
    if (rarely(c)) out->first = choose_number(c, -2, 8);
    out->staged = choose(c, 8) >= (s->actor->peer.served->staging.data ? 4 : 8) || rarely(c);
    if (out->staged) out->staging_offset = (uint64_t)choose_number(c, 0, 4) * (rarely(c) ? 1 : 16);
    const size_t bytes = (size_t)(out->count * item);
    if (rarely(c)) out->count = choose_number(c, -2, 8);
    /* A larger reply would fill the socket, which no other thread is reading. */
    if (!out->staged && out->count > most && out->count <= MAX_INLINE_BYTES / item)
        out->count = most;
    return bytes;
}

static void read_ranges(script *s) {
    Arrayd__Read parts[2];
    choose_range(s, &parts[0]);
    choose_range(s, &parts[1]);
    Arrayd__Reads message = {MESSAGE(reads), 2, (Arrayd__Read *[]){&parts[0], &parts[1]}};
    call(s, REQUEST(READS, reads, &message));
}

static void read_range(script *s) {
    Arrayd__Read message;
    choose_range(s, &message);
    call(s, REQUEST(READ, read, &message));
}

static void write_range(script *s) {
    static uint8_t data[MAX_DATA_BYTES];
    Arrayd__Read range;
    const size_t bytes = choose_range(s, &range);
    choose_data(&s->in, data, bytes);
    Arrayd__Write message = {MESSAGE(write),
                             range.handle,
                             range.first,
                             range.count,
                             range.staged,
                             range.staging_offset,
                             {range.staged ? 0 : bytes, data}};
    message.more = choose(&s->in, 8) == 7;
    script_send(s, REQUEST(WRITE, write, &message), choose(&s->in, 2));
}

/* Touches the last byte of the mapping, which faults if the file is shorter than promised. */
static void use_mapping(script *s, const Arrayd__Reply *reply, bool read_only) {
    if (!reply) return;
    const int descriptor = s->actor->peer.descriptor;
    const size_t bytes = reply->mapping_bytes;
    char *data = mmap(NULL, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
    require(data != MAP_FAILED, "a descriptor cannot be mapped");
    (void)((volatile char *)data)[bytes - 1];
    require((mprotect(data, bytes, PROT_READ | PROT_WRITE) != 0) == read_only,
            "a mapping's access is not that of its handle");
    munmap(data, bytes);
}

static void map(script *s) {
    Arrayd__Map message = {MESSAGE(map), script_old_handle(s)};
    const array_desc *desc = peer_peek(&s->actor->peer, message.handle);
    use_mapping(s, call(s, REQUEST(MAP, map, &message)), desc && desc->read_only);
}

static void export_storage(script *s) {
    Arrayd__Export message = {MESSAGE(export), script_old_handle(s)};
    use_mapping(s, call(s, REQUEST(EXPORT_STORAGE, export_storage, &message)), false);
}

static void stage(script *s) {
    use_mapping(s, call(s, REQUEST(STAGE, stage, &empty)), false);
}

static void ask(script *s) {
    switch (choose(&s->in, 8)) {
    case 0: call(s, REQUEST(HELLO, hello, &empty)); break;
    case 1: call(s, REQUEST(INFO, info, &empty)); break;
    case 2: call(s, REQUEST(CLIENTS, clients, &empty)); break;
    case 3: call(s, REQUEST(METRICS, metrics, &empty)); break;
    default: call(s, REQUEST(SYNC, sync, &empty));
    }
}

/* ---- Names --------------------------------------------------------------------------------- */

/* A wild name points into the fuzzer's bytes. */
static ProtobufCBinaryData choose_name(choices *c) {
    static const char *const usual[] = {"a", "a", "a", "a", "b", "b", "u0:a", "u1:a", "60000:b"};
    if (!rarely(c)) return wire_bytes(usual[choose(c, COUNT_OF(usual))]);
    const size_t wanted = (size_t)choose(c, 256), left = (size_t)(c->end - c->at);
    const ProtobufCBinaryData name = {wanted < left ? wanted : left, (uint8_t *)c->at};
    c->at += name.len;
    return name;
}

typedef struct group {
    size_t count;
    Arrayd__Member members[MAX_GROUP], *list[MAX_GROUP];
} group;

static void choose_group(script *s, uint64_t (*choose_handle)(script *), group *out) {
    static const char *const usual[MAX_GROUP] = {"y", "x", "z:1"};
    const bool lone = choose(&s->in, 4) < 3;
    out->count = lone ? 1 : (size_t)choose(&s->in, MAX_GROUP + 1);
    for (size_t i = 0; i < out->count; i++) {
        out->list[i] = &out->members[i];
        out->members[i] = (Arrayd__Member){MESSAGE(member), .handle = choose_handle(s)};
        if (!lone)
            out->members[i].name = rarely(&s->in) ? choose_name(&s->in) : wire_bytes(usual[i]);
    }
}

static void publish(script *s) {
    group g;
    choose_group(s, script_old_handle, &g);
    Arrayd__Publish message = {MESSAGE(publish), choose_name(&s->in), g.count, g.list};
    message.transient = choose(&s->in, 3) == 2;
    call(s, REQUEST(PUBLISH, publish, &message));
}

static void choose_view(choices *c, array_desc *out) {
    out->dtype = choose_dtype(c);
    out->placement = (ad_placement)choose_number(c, AD_DEVICE, AD_HOST);
    out->read_only = choose(c, 2);
    out->rank = choose(c, 4);
    out->offset = choose_number(c, 0, 4);
    for (int axis = 0; axis < out->rank; axis++) {
        out->dim[axis] = choose_number(c, 0, 3);
        out->stride[axis] = choose_number(c, -1, 2);
    }
}

static void open_name(script *s) {
    group g;
    array_desc desc;
    Arrayd__Array view;
    choose_group(s, script_new_handle, &g);
    if (choose(&s->in, 3) == 2) {
        choose_view(&s->in, &desc);
        array_encode(&desc, g.members[0].view = &view);
    }
    Arrayd__Open message = {MESSAGE(open), choose_name(&s->in), g.count, g.list};
    message.version = rarely(&s->in);
    call(s, REQUEST(OPEN, open, &message));
}

static void manage_names(script *s) {
    choices *c = &s->in;
    const ProtobufCBinaryData name = choose_name(c);
    switch (choose(c, 8)) {
    case 0: call(s, REQUEST(REMOVE, remove, (&(Arrayd__Remove){MESSAGE(remove), name}))); break;
    case 1:
        call(s, REQUEST(IS_CURRENT, is_current, (&(Arrayd__IsCurrent){MESSAGE(is_current), name})));
        break;
    case 2: {
        Arrayd__List message = {MESSAGE(list), rarely(c) ? name : wire_bytes("")};
        call(s, REQUEST(LIST, list, &message));
        break;
    }
    case 3:
    case 4: rig_reload_names(); break;
    default: {
        Arrayd__Grant message = {MESSAGE(grant), name, (Arrayd__Audience)choose_number(c, 0, 2)};
        message.group = RIG_USER + (uint32_t)choose(c, 2);
        call(s, REQUEST(GRANT, grant, &message));
    }
    }
}

/* ---- Other processes ----------------------------------------------------------------------- */

static actor *other_actor(script *s) {
    return &s->actors[s->actor == &s->actors[0]];
}

static void switch_actor(script *s) {
    if (!s->alone) s->actor = other_actor(s);
}

static void attach(script *s) {
    Arrayd__Attach message = {MESSAGE(attach), .handle = script_new_handle(s)};
    message.token = rarely(&s->in) ? choose_name(&s->in) : wire_bytes(s->token.text);
    call(s, REQUEST(ATTACH, attach, &message));
}

static void share(script *s) {
    Arrayd__Share message = {MESSAGE(share), script_old_handle(s)};
    message.writable = choose(&s->in, 3) > 0;
    message.seconds = (uint32_t)choose_number(&s->in, 0, 0) << 8; /* none expires during a run */
    message.linger = (uint32_t)choose(&s->in, 2) << 8;
    const Arrayd__Reply *reply = call(s, REQUEST(SHARE, share, &message));
    if (reply) snprintf(s->token.text, sizeof s->token.text, "%s", reply->token);
    if (choose(&s->in, 4) == 0) return;
    switch_actor(s);
    attach(s);
}

/* The child takes the other client's place. */
static void fork_actor(script *s) {
    actor *child = other_actor(s);
    peer_hang_up(&child->peer);
    child->last_handle = s->actor->last_handle;
    if (call(s, REQUEST(FORK, fork, &empty)))
        peer_take_child(&s->actor->peer, &child->peer);
    else
        peer_connect(&child->peer, RIG_USER);
}

static void reconnect_other(script *s) {
    actor *other = other_actor(s);
    peer_hang_up(&other->peer);
    peer_connect(&other->peer, RIG_USER + (uid_t)choose(&s->in, 2));
    other->last_handle = 0;
}

/* Reads the latest arrays, so that what the steps did to them shows. */
static void read_back(script *s) {
    const uint64_t last = s->actor->last_handle;
    for (uint64_t id = last; id > 0 && id + 6 > last; id--) {
        const array_desc *desc = peer_peek(&s->actor->peer, id);
        if (!desc || desc_bytes(desc) > MAX_DATA_BYTES) continue;
        Arrayd__Read message = {MESSAGE(read), id, 0, desc_size(desc)};
        script_send(s, REQUEST(READ, read, &message), false);
    }
}

void script_run(script *s) {
    static void (*const steps[])(script *) = {release,
                                              release,
                                              read_range,
                                              read_ranges,
                                              write_range,
                                              write_range,
                                              map,
                                              export_storage,
                                              stage,
                                              ask,
                                              publish,
                                              publish,
                                              open_name,
                                              open_name,
                                              share,
                                              share,
                                              attach,
                                              manage_names,
                                              manage_names,
                                              switch_actor,
                                              fork_actor,
                                              switch_actor,
                                              reconnect_other,
                                              script_frame_of_ops,
                                              script_frame_of_ops,
                                              script_frame_of_ops,
                                              script_graph,
                                              script_graph,
                                              script_graph,
                                              script_replay};
    for (int i = 0; i < 2; i++)
        peer_connect(&s->actors[i].peer, RIG_USER + (uid_t)i);
    s->actor = &s->actors[0];
    if (s->searches) {
        script_make_table(s);
        (choose(&s->in, 3) ? script_frame_of_ops : script_graph)(s);
        read_back(s);
        const connection *c = s->actor->peer.served;
        if (c) s->queries_served = c->tenant.meter.traffic.pass_queries;
    }
    const int most_steps = s->searches ? 4 : MAX_STEPS;
    for (int n = 0; n < most_steps && choices_left(&s->in) && !rig_ran_out_of_time(); n++) {
        const size_t pick = (size_t)choose(&s->in, COUNT_OF(steps) + OP_END);
        (pick < COUNT_OF(steps) ? steps[pick] : script_op)(s);
    }
    for (int i = 0; i < 2; i++) {
        s->actor = &s->actors[i];
        if (!s->alone) read_back(s);
        peer_hang_up(&s->actor->peer);
    }
}
