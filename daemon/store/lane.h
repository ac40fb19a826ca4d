/* A lane is a tenant's stream on one back end, with the work that it has in flight. It orders that
 * work against other lanes', and bounds it. Only the tenant's thread calls these. */
#pragma once

#include "store/block.h"

typedef struct tenant tenant;

/* A block that a piece of work reads or writes. */
typedef struct block_use {
    block *block;
    bool writes;
} block_use;

struct lane {
    tenant *tenant;
    ad_placement placement;
    stream *stream;
    bool busy; /* work may be in flight */

    struct flight *flights; /* work on shared blocks, oldest first */

    fence *checkpoints[2]; /* the older first; see lane_pace() */
    int64_t weight_since_checkpoint;
    bool follows_others; /* its stream may be waiting for another lane's work, of any length */

    block_script *script;  /* while it is set, allocations follow it */
    bool recording;        /* launches are being recorded, and nothing runs */
    int64_t recorded_work; /* lane_pace() adds theirs here instead */

    bool refused_scratch; /* to the latest primitive */

    block **temporaries; /* a stack */
    int temporary_count, temporary_capacity;
    size_t temporary_bytes;
};

ad_status lane_open(lane *l, tenant *t, ad_placement placement, ad_error *err);
void lane_close(lane *l); /* after lane_wait(); accepts one that failed to open */

/* Bracket a launch or a copy, so that the meter and the watchdog see the time that it takes. */
void lane_enter(lane *l);
void lane_leave(lane *l);

/* Waits for all its work, and lets go of the blocks that the work held. */
ad_status lane_wait(lane *l, ad_error *err);

/* Only waits: for any lane's fence, or with NULL for all of this one's work. */
ad_status lane_await(lane *l, fence *f, ad_error *err);

/* Orders the lane's next work after whatever is in flight that conflicts with this use. */
ad_status lane_order(lane *l, block_use use, ad_error *err);

/* Marks the work queued so far as making these uses. Shared blocks stay alive until it is over,
 * and other lanes order themselves after it. */
void lane_hold(lane *l, const block_use *uses, int count);

/* Makes a block that only this lane has used fit for other lanes. */
void lane_share(lane *l, block *b);

/* Lets go of the blocks of finished work. Returns whether some work still holds any. */
bool lane_retire(lane *l);

/* The same, waiting for all of it. Returns whether there was any. */
bool lane_shed(lane *l);

void lane_rest(lane *l); /* its client has gone quiet */

/* Call after each launch, with the elements or multiply-adds in it. Waits while too much is in
 * flight, so that a client's work can be cancelled soon and others' is not queued behind it. */
ad_status lane_pace(lane *l, int64_t work, ad_error *err);

/* Whether no more than some small launches are in flight, and a wait until that is so. */
bool lane_is_caught_up(lane *l);
ad_status lane_catch_up(lane *l, ad_error *err);

/* Temporary memory, which lane_rewind() frees in stream order down to `count` blocks. */
ad_status lane_temporary(lane *l, size_t bytes, void **out, ad_error *err);
void lane_rewind(lane *l, int count);
