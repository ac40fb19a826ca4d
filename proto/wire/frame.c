#include "wire/frame.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "rules/bounds.h"

#define FIRST_CAPACITY 8192
#define LENGTH_DELIMITED 2 /* protobuf's wire type */

typedef union control_buffer {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
} control_buffer;

struct iovec frame_seal(uint8_t *frame, size_t bytes) {
    const uint32_t prefix = htole32((uint32_t)bytes);
    memcpy(frame, &prefix, sizeof prefix);
    return (struct iovec){frame, FRAME_PREFIX_BYTES + bytes};
}

static int send_rest(int socket, struct iovec *rest, int descriptor, int flags) {
    struct msghdr message = {.msg_iov = rest, .msg_iovlen = 1};
    control_buffer control;
    if (descriptor >= 0) {
        memset(&control, 0, sizeof control);
        control.header = (struct cmsghdr){CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
        memcpy(control.room + CMSG_LEN(0), &descriptor, sizeof descriptor);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    while (rest->iov_len > 0) {
        const ssize_t sent = sendmsg(socket, &message, flags | MSG_NOSIGNAL);
        if (sent < 0 && errno == EINTR) continue;
        if (sent < 0) return errno;
        *rest = (struct iovec){(uint8_t *)rest->iov_base + sent, rest->iov_len - (size_t)sent};
        message.msg_controllen = 0;
    }
    return 0;
}

int frame_send(int socket, uint8_t *frame, size_t bytes, int descriptor) {
    struct iovec rest = frame_seal(frame, bytes);
    return send_rest(socket, &rest, descriptor, 0);
}

int frame_try_send(int socket, struct iovec *rest) {
    return send_rest(socket, rest, -1, MSG_DONTWAIT);
}

static int make_room(frame_reader *reader, size_t wanted) {
    if (reader->start + wanted <= reader->capacity) return 0;
    if (reader->start > 0)
        memmove(reader->buffer, reader->buffer + reader->start, reader->end - reader->start);
    reader->end -= reader->start;
    reader->start = 0;
    if (wanted <= reader->capacity) return 0;

    size_t capacity = FIRST_CAPACITY;
    while (capacity < wanted)
        capacity *= 2;
    uint8_t *buffer = realloc(reader->buffer, capacity);
    if (!buffer) return ENOMEM;
    reader->buffer = buffer;
    reader->capacity = capacity;
    return 0;
}

/* Reads until `wanted` bytes are waiting, and takes whatever else has come with them. */
static int fill(frame_reader *reader, int socket, size_t wanted, bool takes_descriptor, int flags) {
    const int failure = make_room(reader, wanted);
    if (failure) return failure;
    while (reader->end - reader->start < wanted) {
        struct iovec room = {reader->buffer + reader->end, reader->capacity - reader->end};
        control_buffer control;
        /* An exact length leaves no room for a second descriptor. */
        const bool accepting = takes_descriptor && !reader->has_descriptor;
        struct msghdr message = {.msg_iov = &room,
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = accepting ? CMSG_LEN(sizeof(int)) : 0};
        const ssize_t got = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
        if (got < 0 && errno == EINTR) continue;
        if (got <= 0) return got == 0 ? ECONNRESET : errno;
        reader->end += (size_t)got;
        if (accepting && message.msg_controllen >= CMSG_LEN(sizeof(int))) {
            memcpy(&reader->descriptor, control.room + CMSG_LEN(0), sizeof reader->descriptor);
            reader->has_descriptor = true;
        }
    }
    return 0;
}

static int receive(frame_reader *reader, int socket, const uint8_t **message, size_t *bytes,
                   int *descriptor, int flags) {
    if (frame_reader_is_empty(reader)) reader->start = reader->end = 0;
    int failure = fill(reader, socket, FRAME_PREFIX_BYTES, descriptor, flags);
    if (failure) return failure;
    uint32_t prefix;
    memcpy(&prefix, reader->buffer + reader->start, sizeof prefix);
    *bytes = le32toh(prefix);
    if (*bytes > MAX_FRAME_BYTES) return EMSGSIZE;
    failure = fill(reader, socket, FRAME_PREFIX_BYTES + *bytes, descriptor, flags);
    if (failure) return failure;

    *message = reader->buffer + reader->start + FRAME_PREFIX_BYTES;
    reader->start += FRAME_PREFIX_BYTES + *bytes;
    if (descriptor) *descriptor = reader->has_descriptor ? reader->descriptor : -1;
    reader->has_descriptor = false;
    return 0;
}

int frame_receive(frame_reader *reader, int socket, const uint8_t **message, size_t *bytes,
                  int *descriptor) {
    return receive(reader, socket, message, bytes, descriptor, 0);
}

int frame_try_receive(frame_reader *reader, int socket, const uint8_t **message, size_t *bytes,
                      int *descriptor) {
    return receive(reader, socket, message, bytes, descriptor, MSG_DONTWAIT);
}

bool frame_reader_is_empty(const frame_reader *reader) {
    return reader->start == reader->end;
}

void frame_reader_free(frame_reader *reader) {
    if (reader->has_descriptor) close(reader->descriptor);
    free(reader->buffer);
    *reader = (frame_reader){0};
}

void envelope_write(uint8_t *header, envelope_field field, size_t bytes) {
    header[0] = (uint8_t)(field << 3 | LENGTH_DELIMITED);
    header[1] = (uint8_t)(bytes | 0x80);
    header[2] = (uint8_t)(bytes >> 7 | 0x80);
    header[3] = (uint8_t)(bytes >> 14);
}

static bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 35 && *at < end; shift += 7) {
        const uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

bool envelope_read(const uint8_t **at, const uint8_t *end, envelope_item *item) {
    uint64_t tag, bytes;
    if (!read_varint(at, end, &tag) || !read_varint(at, end, &bytes)) return false;
    if ((tag & 7) != LENGTH_DELIMITED || bytes > (size_t)(end - *at)) return false;
    if (tag >> 3 != ENVELOPE_QUEUED && tag >> 3 != ENVELOPE_CALL) return false;
    *item = (envelope_item){(envelope_field)(tag >> 3), *at, bytes};
    *at += bytes;
    return true;
}
