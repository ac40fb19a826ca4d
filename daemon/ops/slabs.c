#include "ops/slabs.h"

#include <stdlib.h>
#include <sys/param.h>

#include "ops/fused.h"

typedef struct slabs {
    job *j;
    lower_fn *lower;
    const op_node *node;
    const tensor *in, *out;
    uint32_t whole;
    int64_t first[AD_MAX_RANK], dim[AD_MAX_RANK]; /* of the slab at hand */
} slabs;

static tensor slab_of(const slabs *s, const tensor *t) {
    tensor part = *t;
    for (int axis = 0; axis < part.desc.rank; axis++)
        if (!(s->whole & AXIS_BIT(axis)))
            desc_narrow(&part.desc, axis, s->first[axis], s->dim[axis], 1);
    return part;
}

/* The slab of a fused input is the same chain over slabs of its leaves. */
static void narrow_chain(const slabs *s, computation *part) {
    const computation *chain = s->in->fused->chain;
    expr_copy(&part->expr, &chain->expr);
    part->count = chain->count;
    for (int i = 0; i < chain->count; i++) {
        tensor *leaf = &part->in[i];
        *leaf = chain->in[i];
        /* One that does not fit is not read. */
        if (desc_broadcast(&leaf->desc, s->in->desc.rank, s->in->desc.dim) < 0)
            *leaf = slab_of(s, leaf);
    }
}

static ad_status lower_slab(const slabs *s) {
    tensor in = slab_of(s, s->in);
    const tensor out = slab_of(s, s->out);
    computation chain; /* large, so only the parts in use are set */
    fused link = {&chain};
    if (in.fused) {
        narrow_chain(s, &chain);
        link.value = in.fused->value;
        in.fused = &link;
    }
    const int mark = job_mark(s->j);
    TRY(s->lower(s->j, s->node, &in, &out));
    job_rewind(s->j, mark);
    return AD_OK;
}

/* The slab's outermost axis, if that lies outside all that stay whole; else -1. */
static int axis_to_cut(const slabs *s) {
    const array_desc *x = &s->in->desc;
    int64_t farthest = 0, farthest_whole = 0;
    int found = -1;
    for (int axis = 0; axis < x->rank; axis++) {
        const int64_t spacing = llabs(x->stride[axis]);
        if (s->dim[axis] == 1) continue;
        if (s->whole & AXIS_BIT(axis)) {
            farthest_whole = MAX(farthest_whole, spacing ? spacing : INT64_MAX);
        } else if (spacing > farthest) {
            farthest = spacing;
            found = axis;
        }
    }
    return farthest > farthest_whole ? found : -1;
}

/* `bytes` is the size of the slab at hand. Each call within uses up an axis. */
static ad_status cut(slabs *s, size_t bytes) {
    const size_t room = s->j->backend->slab_bytes;
    const int axis = bytes > room ? axis_to_cut(s) : -1;
    if (axis < 0) return lower_slab(s);

    const int64_t length = s->dim[axis];
    const size_t each = bytes / (size_t)length;
    const int64_t step = howmany(length, howmany(length, MAX((int64_t)(room / each), 1)));
    for (s->first[axis] = 0; s->first[axis] < length; s->first[axis] += step) {
        s->dim[axis] = MIN(step, length - s->first[axis]);
        TRY(cut(s, each * (size_t)s->dim[axis]));
    }
    s->first[axis] = 0;
    s->dim[axis] = length;
    return AD_OK;
}

ad_status lower_in_slabs(job *j, lower_fn *lower, const op_node *node, const tensor *in,
                         const tensor *out, uint32_t whole) {
    const size_t bytes = MAX(desc_bytes(&in->desc), desc_bytes(&out->desc));
    if (!j->backend->slab_bytes || bytes <= j->backend->slab_bytes) return lower(j, node, in, out);
    slabs s = {j, lower, node, in, out, whole};
    for (int axis = 0; axis < in->desc.rank; axis++)
        s.dim[axis] = in->desc.dim[axis];
    return cut(&s, bytes);
}
