/* Between the rules' structs and protobuf's. An encoder fills a struct that holds the message and
 * all its parts; it points into itself and into the source, so neither may move before packing. A
 * decoder trusts nothing about lengths, and leaves values for the checks to judge. */
#pragma once

#include "arrayd.pb-c.h"
#include "rules/op.h"

typedef struct wire_scalar {
    Arrayd__Scalar scalar;
    Arrayd__Complex pair;
} wire_scalar;

typedef struct wire_op {
    Arrayd__Op op;
    union {
        Arrayd__Form form;
        Arrayd__Range range;
        Arrayd__Shaping shaping;
        Arrayd__Random random;
        Arrayd__Axis axis;
        Arrayd__Product product;
        Arrayd__Indexing indexing;
        Arrayd__Ordering ordering;
        Arrayd__Elementwise elementwise;
        Arrayd__Reduction reduction;
        Arrayd__Pooling pooling;
    } params;
    wire_scalar scalars[MAX_TERMS];
    Arrayd__Term terms[MAX_TERMS];
    Arrayd__Term *term_list[MAX_TERMS];
    Arrayd__Scalar *argument_list[MAX_ARITY];
} wire_op;

/* One user's daemon may have been started from any of several installations. */
#define HINT_OLD_DAEMON "Upgrade arrayd, and restart the daemon from the newer installation."

/* An upper bound on a packed Request that holds an Op. */
#define MAX_OP_BYTES (MAX_TERMS * 64 + 2048)

/* Encodes the code and the parameters, and leaves the handles to the caller. Fails only if a shape
 * or a comparator is too long for the node to hold. */
ad_status op_encode(const op_node *node, wire_op *out, ad_error *err);

/* Decodes an op's code, parameters and number of inputs. `terms` has room for MAX_TERMS. */
ad_status node_decode(const Arrayd__Op *op, op_node *node, term *terms, ad_error *err);

/* Whether an op names as many outputs as its checked node has. */
ad_status node_check_outputs(const op_node *node, const Arrayd__Op *op, ad_error *err);

/* What to allow an arena for unpacking a Graph, whose many small messages grow the most. */
#define GRAPH_DECODING_BYTES MAX_FRAME_BYTES

void array_encode(const array_desc *desc, Arrayd__Array *out);

/* Checks the dtype, the placement and the shape; strides and offset come out as they went in. */
ad_status array_decode(const Arrayd__Array *array, array_desc *out, ad_error *err);

typedef struct wire_error {
    Arrayd__Error error;
    Arrayd__Traits expected, actual;
} wire_error;

void error_encode(const ad_error *err, wire_error *out);
void error_decode(const Arrayd__Error *error, ad_error *out);

ProtobufCBinaryData wire_bytes(const char *text); /* without its NUL */
