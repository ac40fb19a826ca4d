/* Raw bytes down a socket. Every whole frame that has a call, or is no Frame, gets one reply, and
 * only lost framing ends the connection. */
#include <sys/socket.h>

#include "script.h"

static int calls_passed, calls_refused;

/* As arrayd.proto gives it. */
static bool is_answered(const uint8_t *at, const uint8_t *end) {
    envelope_item item;
    while (at < end)
        if (!envelope_read(&at, end, &item) || item.field == ENVELOPE_CALL) return true;
    return false;
}

static bool take_reply(peer *p) {
    const Arrayd__Reply *reply = peer_receive(p);
    if (!reply) return false;
    ++*(reply->error ? &calls_refused : &calls_passed);
    if (p->descriptor >= 0 && reply->mapping_bytes == 0) {
        peer child;
        peer_take_child(p, &child);
        peer_hang_up(&child);
    }
    return true;
}

/* Returns whether the connection goes on. */
static bool serve_next(peer *p, choices *input) {
    uint32_t length;
    const bool has_length = input->end - input->at >= FRAME_PREFIX_BYTES;
    choose_bytes(input, &length, sizeof length);
    const bool whole = has_length && length <= (size_t)(input->end - input->at);
    const bool goes_on = peer_serve(p), replied = take_reply(p);
    const bool socket_full = !replied && !frame_reader_is_empty(&p->reader);
    if (rig_ran_out_of_time() || socket_full) return false;
    require(goes_on == whole, "the connection %s", goes_on ? "went on" : "ended");
    require(replied == (whole ? is_answered(input->at, input->at + length)
                              : has_length && length > MAX_FRAME_BYTES),
            "a frame of %u bytes got %s reply", length, replied ? "a" : "no");
    if (whole) input->at += length;
    return goes_on;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    peer p;
    rig_begin(size % 2 ? RIG_DEFERRED : RIG_CPU);
    peer_connect(&p, RIG_USER);
    peer_send(&p, data, size);
    shutdown(p.socket, SHUT_WR);
    for (choices input = {data, data + size}; serve_next(&p, &input);)
        continue;
    peer_hang_up(&p);
    rig_end();
    return 0;
}

/* An example is what a short script sent, with queued requests joined to the call after them. */
static struct {
    uint8_t *bytes;
    size_t size, frame_start;
} example;

static void record(const Arrayd__Request *request, ProtobufCBinaryData frame,
                   const Arrayd__Reply *reply) {
    (void)request;
    if (example.size + frame.len > MAX_INPUT_BYTES) return;
    const size_t skipped = example.size > example.frame_start ? FRAME_PREFIX_BYTES : 0;
    memcpy(example.bytes + example.size, frame.data + skipped, frame.len - skipped);
    example.size += frame.len - skipped;
    const uint32_t length = (uint32_t)(example.size - example.frame_start - FRAME_PREFIX_BYTES);
    memcpy(example.bytes + example.frame_start, &length, sizeof length);
    if (reply) example.frame_start = example.size;
}

size_t fuzz_example(choices *random, uint8_t out[MAX_INPUT_BYTES]) {
    const int length = 8 + choose(random, 64);
    example.bytes = out;
    example.size = example.frame_start = 0;
    rig_begin(RIG_CPU);
    script_run(&(script){{random->at, random->at + length}, record, .alone = true});
    rig_end();
    return example.size;
}

void fuzz_require_reach(void) {
    require(calls_passed > 100 && calls_refused > 100, "%d calls passed, and %d were refused",
            calls_passed, calls_refused);
}
