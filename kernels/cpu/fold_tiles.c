#include "cpu/fold_tiles.h"

#include "common/fold_plan.h"
#include "cpu/move.h"

#define TILE_TERMS 4096
#define EXACT_ROW_BYTES (32 << 10)
#define VECTOR_LINES 16 /* with this many side by side, vectors are best run across them */

/* Indices that are consecutive in row-major order, and also form a box. */
typedef struct piece {
    int64_t first[AD_MAX_RANK], dim[AD_MAX_RANK]; /* under the plan's own axis numbers */
} piece;

/* Fills in axes [low, high) of the longest piece that starts a span over those axes. */
static int64_t cut_piece(const int64_t *dim, int low, int high, span rest, piece *p) {
    int64_t size = 1, index = rest.first;
    bool growing = true;
    for (int axis = high - 1; axis >= low; axis--) {
        p->first[axis] = axis == low ? index : index % dim[axis];
        if (axis != low) index /= dim[axis];
        const int64_t room = size == 1 ? rest.count : rest.count / size;
        p->dim[axis] = growing ? min64(dim[axis] - p->first[axis], room) : 1;
        growing = p->dim[axis] == dim[axis];
        size *= p->dim[axis];
    }
    return size;
}

/* A piece of a tile as a box, in the tile's own order, without axes of length 1. */
typedef struct box {
    int rank;
    int64_t start, buffer_start; /* in the operand, and in the tile */
    int64_t dim[AD_MAX_RANK], stride[AD_MAX_RANK], buffer_stride[AD_MAX_RANK];
} box;

static void add_axes(box *b, const piece *p, const map_operand *operand, int low, int high,
                     int64_t extent) {
    for (int axis = low; axis < high; axis++) {
        b->start += p->first[axis] * operand->stride[axis];
        if (p->dim[axis] == 1) continue;
        extent /= p->dim[axis];
        b->dim[b->rank] = p->dim[axis];
        b->stride[b->rank] = operand->stride[axis];
        b->buffer_stride[b->rank++] = extent;
    }
}

/* Walks the boxes that make up a tile. */
typedef struct box_walk {
    const tiling *tiling;
    const map_operand *operand;
    tile part;
    int64_t line, place; /* where the next box starts, within the tile */
} box_walk;

static bool next_box(box_walk *w, box *b) {
    const span lines = w->part.lines, places = w->part.places;
    if (w->line == lines.count) return false;
    const fold_plan *plan = w->tiling->plan;
    const int kept = plan->kept, rank = plan->terms.rank;
    piece p;
    const int64_t line_count = cut_piece(plan->terms.dim, 0, kept,
                                         (span){lines.first + w->line, lines.count - w->line}, &p);
    const int64_t place_count = cut_piece(
        plan->terms.dim, kept, rank, (span){places.first + w->place, places.count - w->place}, &p);

    b->rank = 0;
    b->start = 0;
    if (w->tiling->across) {
        b->buffer_start = w->place * lines.count + w->line;
        add_axes(b, &p, w->operand, kept, rank, place_count * lines.count);
        add_axes(b, &p, w->operand, 0, kept, line_count);
    } else {
        b->buffer_start = w->line * places.count + w->place;
        add_axes(b, &p, w->operand, 0, kept, line_count * places.count);
        add_axes(b, &p, w->operand, kept, rank, place_count);
    }
    if (b->rank == 0) b->dim[0] = b->stride[0] = b->buffer_stride[0] = b->rank = 1;

    w->place += place_count;
    if (w->place == places.count) {
        w->place = 0;
        w->line += line_count;
    }
    return true;
}

static char *start_of(const box *b, const map_operand *operand) {
    return (char *)operand->data + b->start * (int64_t)ad_dtype_size(operand->dtype);
}

/* The tile within an operand, if it lies there just as it would in a buffer. */
static char *in_place(const tiling *t, const map_operand *operand, tile part) {
    box_walk w = {t, operand, part};
    box b;
    if (!operand->data || !next_box(&w, &b) || w.line < part.lines.count) return NULL;
    for (int axis = 0; axis < b.rank; axis++)
        if (b.stride[axis] != b.buffer_stride[axis]) return NULL;
    return start_of(&b, operand);
}

static void count_into(int64_t *values, const box *b, int axis, int64_t first) {
    for (int64_t i = 0; i < b->dim[axis]; i++) {
        int64_t *at = values + i * b->buffer_stride[axis];
        if (axis == b->rank - 1)
            *at = first + i * b->stride[axis];
        else
            count_into(at, b, axis + 1, first + i * b->stride[axis]);
    }
}

static const char *gather(const tiling *t, const map_operand *in, tile part, char *buffer) {
    const char *found = in_place(t, in, part);
    if (found) return found;
    const size_t size = ad_dtype_size(in->dtype);
    box b;
    for (box_walk w = {t, in, part}; next_box(&w, &b);) {
        void *to = buffer + (size_t)b.buffer_start * size;
        if (in->data)
            move_box(size, b.rank, b.dim, to, b.buffer_stride, start_of(&b, in), b.stride);
        else
            count_into(to, &b, 0, in->origin + b.start);
    }
    return buffer;
}

/* Each worker has a buffer for each input, and one for what an expression gives. */
static char *buffer_of(const tiling *t, int worker, int index) {
    return t->memory + (size_t)worker * t->worker_bytes + (size_t)index * t->buffer_bytes;
}

char *tiling_own_bytes(const tiling *t, int worker) {
    return buffer_of(t, worker, t->plan->terms.input_count + 1);
}

const char *tile_load(const tiling *t, int worker, tile part) {
    const map_plan *terms = &t->plan->terms;
    char *out = buffer_of(t, worker, terms->input_count);
    if (!t->term) return gather(t, &terms->in[terms->expr->code[0].arg[0]], part, out);

    const char *in[EXPR_MAX_INPUTS];
    for (int i = 0; i < terms->input_count; i++)
        in[i] = gather(t, &terms->in[i], part, buffer_of(t, worker, i));
    const int64_t count = part.lines.count * part.places.count;
    for (int64_t at = 0; at < count; at += BLOCK_LENGTH) {
        for (int i = 0; i < terms->input_count; i++)
            read_ahead(in[i], BLOCK_LENGTH * ad_dtype_size(terms->in[i].dtype));
        evaluator_run(t->term, worker, (const void *const *)in, min64(BLOCK_LENGTH, count - at),
                      out + (size_t)at * t->term_size);
        for (int i = 0; i < terms->input_count && at + BLOCK_LENGTH < count; i++)
            in[i] += BLOCK_LENGTH * ad_dtype_size(terms->in[i].dtype);
    }
    return out;
}

const char *tile_in_rows(const tiling *t, tile part, int64_t *pitch) {
    if (t->term) return NULL;
    const map_plan *terms = &t->plan->terms;
    box_walk w = {t, &terms->in[terms->expr->code[0].arg[0]], part};
    box b;
    if (!w.operand->data || !next_box(&w, &b) || w.line < part.lines.count) return NULL;
    if (b.rank != 2 || b.dim[0] != part.places.count || b.stride[1] != 1) return NULL;
    *pitch = b.stride[0];
    return start_of(&b, w.operand);
}

char *tile_target(const tiling *t, tile part, char *buffer) {
    char *found = t->finish ? NULL : in_place(t, &t->plan->terms.out, part);
    return found ? found : buffer;
}

void tile_store(const tiling *t, int worker, tile part, const void *totals) {
    const map_operand *out = &t->plan->terms.out;
    const size_t size = ad_dtype_size(out->dtype);
    char *const target = in_place(t, out, part);
    const char *results = totals;
    if (t->finish) {
        char *finished = target ? target : buffer_of(t, worker, t->plan->terms.input_count);
        const size_t total_size =
            ad_dtype_size(fold_total_dtype(t->plan->op, expr_dtype(t->plan->terms.expr)));
        const int64_t count = part.lines.count * part.places.count;
        for (int64_t at = 0; at < count; at += BLOCK_LENGTH) {
            const void *block = results + (size_t)at * total_size;
            evaluator_run(t->finish, worker, &block, min64(BLOCK_LENGTH, count - at),
                          finished + (size_t)at * size);
        }
        results = finished;
    }
    box b;
    for (box_walk w = {t, out, part}; results != target && next_box(&w, &b);)
        move_box(size, b.rank, b.dim, start_of(&b, out), b.stride,
                 results + (size_t)b.buffer_start * size, b.buffer_stride);
}

tiling tiling_of(const fold_plan *plan, int64_t most_lines) {
    const ad_dtype dtype = expr_dtype(plan->terms.expr);
    tiling t = {.plan = plan,
                .loops = fold_loops_for(plan->op, dtype),
                .term_size = ad_dtype_size(dtype),
                .line_count = fold_line_count(plan),
                .line_length = fold_line_length(plan)};
    t.across = t.line_length < FOLD_LANES || plan->neighbours >= VECTOR_LINES;

    /* Only a sum of floats needs short rows. Longer ones spread the cost of finding a tile. */
    const bool rounds = fold_is_arithmetic(plan->op) && dtype_kind_of(dtype) >= KIND_FLOAT;
    const bool stretches = !rounds && !t.across && plan->neighbours == 1;
    const int64_t row = stretches ? EXACT_ROW_BYTES / (int64_t)t.term_size : FOLD_ROW_TERMS;
    const int64_t room = max64(row, TILE_TERMS), run = min64(plan->neighbours, most_lines);
    t.tile_lines = min64(t.line_count, max64(1, room / t.line_length / run) * run);
    t.tile_places = min64(t.line_length, t.across ? max64(1, room / t.tile_lines) : row);
    if (t.across && t.tile_places > LEAF_PLACES && t.tile_places < t.line_length)
        t.tile_places -= t.tile_places % LEAF_PLACES;
    t.band_count = divide_up(t.line_count, t.tile_lines);
    return t;
}

span tiling_band(const tiling *t, int64_t band) {
    const int64_t first = band * t->tile_lines;
    return (span){first, min64(t->tile_lines, t->line_count - first)};
}

static ad_status evaluator_unless_plain(const expression *e, int workers, evaluator **out,
                                        ad_error *err) {
    const bool plain = e->count == 1 && e->code[0].kind == INSTRUCTION_INPUT;
    return plain ? AD_OK : evaluator_create(e, workers, out, err);
}

ad_status tiling_run(tiling *t, stream *s, size_t own_bytes, int64_t task_count, pool_task *task,
                     void *context, ad_error *err) {
    const map_plan *terms = &t->plan->terms;
    const int workers = cpu_width(s, task_count);
    int64_t widest = max64((int64_t)t->term_size, (int64_t)ad_dtype_size(terms->out.dtype));
    for (int i = 0; i < terms->input_count; i++)
        widest = max64(widest, (int64_t)ad_dtype_size(terms->in[i].dtype));
    t->buffer_bytes = (size_t)round_up(t->tile_lines * t->tile_places * widest, CACHE_LINE);
    t->worker_bytes = t->buffer_bytes * (size_t)(terms->input_count + 1) +
                      (size_t)round_up((int64_t)own_bytes, CACHE_LINE);

    const size_t bytes = t->worker_bytes * (size_t)workers;
    void *memory = NULL;
    t->term = t->finish = NULL;
    ad_status status = cpu_alloc(s, bytes, &memory, err);
    t->memory = memory;
    if (status == AD_OK) status = evaluator_unless_plain(terms->expr, workers, &t->term, err);
    if (status == AD_OK) status = evaluator_unless_plain(t->plan->finish, workers, &t->finish, err);
    if (status == AD_OK) status = cpu_run(s, task_count, task, context, err);
    evaluator_destroy(t->finish);
    evaluator_destroy(t->term);
    cpu_release(s, memory, bytes);
    return status;
}
