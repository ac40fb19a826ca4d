/* Framing: length-prefixed messages on a blocking socket, and the envelope of a Frame. The envelope
 * is read and written by hand, so that requests are packed and unpacked one at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define FRAME_PREFIX_BYTES 4

/* Sends the `bytes` that follow FRAME_PREFIX_BYTES of room at `frame`, with `descriptor` unless
 * that is -1. Raises no signal. Returns 0 or an errno value. */
int frame_send(int socket, uint8_t *frame, size_t bytes, int descriptor);

/* The same in steps that never wait. The first gives all that there is to send, and the second
 * takes what it has sent off that. It returns EAGAIN if some is left. */
struct iovec frame_seal(uint8_t *frame, size_t bytes);
int frame_try_send(int socket, struct iovec *rest);

typedef struct frame_reader {
    uint8_t *buffer;
    size_t capacity, start, end; /* [start, end) is read but not yet returned */
    bool has_descriptor;
    int descriptor; /* came with the part of a message that has been read */
} frame_reader;

/* Waits for the next message, which stays valid until the next call. If `descriptor` is not NULL it
 * gets the one that came with the message, or -1; otherwise any are discarded. Returns 0,
 * ECONNRESET at the end of the stream, EMSGSIZE for a length past the limit, or another errno
 * value. */
int frame_receive(frame_reader *reader, int socket, const uint8_t **message, size_t *bytes,
                  int *descriptor);
/* The same, but it returns EAGAIN in place of waiting, and keeps what it has read. */
int frame_try_receive(frame_reader *reader, int socket, const uint8_t **message, size_t *bytes,
                      int *descriptor);

bool frame_reader_is_empty(const frame_reader *reader);
void frame_reader_free(frame_reader *reader);

/* The fields of a Frame. */
typedef enum envelope_field { ENVELOPE_QUEUED = 1, ENVELOPE_CALL = 2 } envelope_field;

#define ENVELOPE_HEADER_BYTES 4

/* Writes the header of a request of `bytes`, which is at most a frame. Its length is always spelled
 * in three bytes, so the request can be packed behind it before its size is known. */
void envelope_write(uint8_t *header, envelope_field field, size_t bytes);

typedef struct envelope_item {
    envelope_field field;
    const uint8_t *request;
    size_t bytes;
} envelope_item;

/* Takes the field at *at and moves past it. False if the bytes there are not a field of a Frame. */
bool envelope_read(const uint8_t **at, const uint8_t *end, envelope_item *item);
