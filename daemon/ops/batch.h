/* A batch gathers a frame's queued ops on the device into a program, and runs them once it knows
 * which results the client has released. It must be run before anything else looks at a handle. */
#pragma once

#include "ops/program.h"
#include "store/handles.h"

/* What stands behind one of the program's values. */
typedef struct binding {
    uint64_t handle;  /* which may be gone, or reused, by the time that the batch runs */
    storage *storage; /* for a root, while it is needed: one of these two */
    poison *poison;
    bool needs_no_zeros;
} binding;

typedef struct batch {
    program program;
    binding *bindings;
    int binding_capacity;
} batch;

/* Whether a checked node that is queued can wait in a batch. */
bool batch_takes(const batch *b, const store *st, const op_node *node);

/* The outputs are new handles, which get their descriptions now and their storages later. */
ad_status batch_add(batch *b, const op_node *node, handle *const *in, handle *const *out,
                    ad_error *err);

/* Says that all of `h` is written before anything can read it. If the batch's last step allocates
 * it, that step then leaves the memory as it finds it. */
void batch_skip_zeros(batch *b, const handle *h);

/* Steps that fail leave poison, as any queued request does. The batch itself fails only if the
 * device is lost. */
ad_status batch_run(batch *b, tenant *t, ad_error *err);

void batch_free(batch *b); /* an empty one */
