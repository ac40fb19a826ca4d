/* The limits that every daemon enforces. Hello reports them; docs/errors.md lists them. */
#pragma once

#include <stdint.h>

#define MAX_FRAME_BYTES (1 << 20)
#define MAX_INLINE_BYTES (MAX_FRAME_BYTES - 64) /* of data in a frame */
#define MAX_READS 16                            /* in one request */
#define MAX_NAME_BYTES 255
#define MAX_MEMBERS 2048
#define MAX_TOKEN_SECONDS 86400
#define MAX_TERMS 256
#define MAX_SORT_OPERANDS 16
#define MAX_CAPTURES 16
#define MAX_GRAPH_OPS 4096
#define MAX_GRAPH_INPUTS 16
#define MAX_GRAPH_OUTPUTS 16
#define MAX_GRAPH_CAPTURES (MAX_MEMBERS - 1) /* so that any graph can be published */
#define MAX_HANDLES (1 << 20)
#define MAX_CONNECTIONS 4096
#define MAX_ELEMENTS (INT64_C(1) << 40)
#define MAX_MULTIPLY_ADDS (INT64_C(1) << 50)

/* Positions along a sorted axis are held in 32 bits, which halves a sort's memory traffic. */
#define MAX_SORT_LENGTH INT64_C(0xffffffff)
