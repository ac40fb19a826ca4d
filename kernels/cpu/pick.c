/* gather and scatter: a range of the index space is walked as matrices of its last two axes. */
#include <stdlib.h>
#include <string.h>

#include "common/pick.h"
#include "common/pick_plan.h"
#include "cpu/gather.h"
#include "cpu/loops.h"

#define TASK_ELEMENTS (1 << 16)
#define CACHED_BYTES (1 << 20) /* a larger table is worth prefetching from */

/* Of a scatter in order, for each of its tasks: single elements, and those of wide rows. */
#define ROUND_ELEMENTS (1 << 18)
#define WIDE_ROUND_ELEMENTS (1 << 21)

/* Far enough that memory has answered when an element's turn comes. */
#define ROWS_AHEAD 16
#define PICKS_AHEAD 48

/* One operand of a matrix. Strides are in bytes. */
typedef struct side {
    char *at;
    int64_t row, col;
} side;

typedef struct matrix {
    int64_t rows, cols;
    side direct, picked, picks;
    int64_t length, step;        /* the step is in bytes */
    uint64_t first_owned, owned; /* the positions that a scatter may write */
    ad_dtype dtype, pick_dtype;
} matrix;

typedef void matrix_fn(const matrix *m);

/* One task's part of a plan: elements in row-major order, and positions. */
typedef struct share {
    int64_t first, end;
    int64_t first_position, end_position;
} share;

static int64_t task_count(const pick_plan *plan) {
    return divide_up(pick_plan_size(plan), TASK_ELEMENTS);
}

static share task_share(const pick_plan *plan, int64_t task) {
    return (share){task * TASK_ELEMENTS, min64((task + 1) * TASK_ELEMENTS, pick_plan_size(plan)), 0,
                   plan->length};
}

static side side_at(const pick_plan *plan, const map_operand *operand, const int64_t *index) {
    const int64_t size = (int64_t)ad_dtype_size(operand->dtype);
    const int last = plan->rank - 1;
    side s = {operand->data, last > 0 ? operand->stride[last - 1] * size : 0,
              operand->stride[last] * size};
    for (int axis = 0; axis <= last; axis++)
        s.at += index[axis] * operand->stride[axis] * size;
    return s;
}

static void walk(const pick_plan *plan, share part, matrix_fn *visit) {
    const int last = plan->rank - 1;
    matrix m = {.length = plan->length,
                .step = plan->step * (int64_t)ad_dtype_size(plan->picked.dtype),
                .first_owned = (uint64_t)part.first_position,
                .owned = (uint64_t)(part.end_position - part.first_position),
                .dtype = plan->picked.dtype,
                .pick_dtype = plan->picks.dtype};
    for (int64_t first = part.first, end = part.end; first < end; first += m.rows * m.cols) {
        int64_t index[AD_MAX_RANK] = {0};
        for (int64_t axis = last, rest = first; axis >= 0; rest /= plan->dim[axis--])
            index[axis] = rest % plan->dim[axis];
        m.cols = min64(plan->dim[last] - index[last], end - first);
        m.rows = last > 0 && m.cols == plan->dim[last]
                     ? min64(plan->dim[last - 1] - index[last - 1], (end - first) / m.cols)
                     : 1;
        m.direct = side_at(plan, &plan->direct, index);
        m.picked = side_at(plan, &plan->picked, index);
        m.picks = side_at(plan, &plan->picks, index);
        visit(&m);
    }
}

/* Volatile, so that what was found in range is what is used, even if another process writes it. */
INLINE int64_t load_pick(const char *at, ad_dtype dtype) {
    if (__builtin_expect(dtype == AD_INT64, 1)) return *(const volatile int64_t *)at;
    switch (dtype) {
    case AD_INT8: return (int64_t) * (const volatile int8_t *)at;
    case AD_UINT8: return *(const volatile uint8_t *)at;
    case AD_INT16: return *(const volatile int16_t *)at;
    case AD_UINT16: return *(const volatile uint16_t *)at;
    case AD_INT32: return *(const volatile int32_t *)at;
    default: return *(const volatile uint32_t *)at;
    }
}

INLINE char *picked_row(const matrix *m, int64_t row) {
    const int64_t pick = load_pick(m->picks.at + row * m->picks.row, m->pick_dtype);
    return m->picked.at + row * m->picked.row + pick_position_or_first(pick, m->length) * m->step;
}

INLINE void copy_row(char *to, int64_t to_col, const char *from, int64_t from_col, int64_t cols,
                     int64_t size) {
    if (to_col == size && from_col == size && cols * size >= 32) {
        memcpy(to, from, (size_t)(cols * size));
        return;
    }
    for (int64_t col = 0; col < cols; col++)
        memcpy(to + col * to_col, from + col * from_col, (size_t)size);
}

INLINE void gather_rows(const matrix m, int64_t size) {
    for (int64_t row = 0; row < m.rows; row++) {
        if (row + ROWS_AHEAD < m.rows) __builtin_prefetch(picked_row(&m, row + ROWS_AHEAD));
        copy_row(m.direct.at + row * m.direct.row, m.direct.col, picked_row(&m, row), m.picked.col,
                 m.cols, size);
    }
}

/* Whether each row is a plain list of int64 picks into one contiguous table. */
INLINE bool is_plain(const matrix *m, int64_t size) {
    return m->picks.col == sizeof(int64_t) && m->picked.col == 0 && m->step == size;
}

/* Spells out what is_plain() found, for the compiler to build on. */
INLINE matrix as_plain(matrix m, int64_t size) {
    m.picks.col = sizeof(int64_t);
    m.picked.col = 0;
    m.step = size;
    return m;
}

/* Calls each(matrix, arguments..., pick dtype), with the common dtypes as constants. */
#define FOR_PICK_DTYPE(each, m, size, ...)                     \
    switch ((m)->pick_dtype) {                                 \
    case AD_UINT8: each(*(m), __VA_ARGS__, AD_UINT8); break;   \
    case AD_INT32: each(*(m), __VA_ARGS__, AD_INT32); break;   \
    case AD_UINT32: each(*(m), __VA_ARGS__, AD_UINT32); break; \
    case AD_INT64:                                             \
        if (is_plain(m, size))                                 \
            each(as_plain(*(m), size), __VA_ARGS__, AD_INT64); \
        else                                                   \
            each(*(m), __VA_ARGS__, AD_INT64);                 \
        break;                                                 \
    default: each(*(m), __VA_ARGS__, (m)->pick_dtype);         \
    }

/* How many picks of a row are worth looking ahead from. A prefetch cannot fault, so its address
 * needs no check. */
INLINE int64_t cols_with_prefetch(const matrix *m) {
    return m->length * llabs(m->step) > CACHED_BYTES ? m->cols - PICKS_AHEAD : 0;
}

INLINE void prefetch_pick(const matrix *m, const char *table, const char *picks, ad_dtype dtype) {
    const u64 position =
        pick_position(load_pick(picks + PICKS_AHEAD * m->picks.col, dtype), m->length);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside the table
    __builtin_prefetch((const void *)((uintptr_t)table + position * (u64)m->step));
}

/* Most picks are in range and not negative, and take the one test. */
#define IS_BELOW(pick, end) __builtin_expect((u64)(pick) < (u64)(end), 1)

INLINE void gather_one(const matrix *m, char *out, const char *table, const char *at, int64_t size,
                       ad_dtype pick_dtype) {
    int64_t pick = load_pick(at, pick_dtype);
    if (!IS_BELOW(pick, m->length)) pick = pick_position_or_first(pick, m->length);
    memcpy(out, table + pick * m->step, (size_t)size);
}

/* Where each row picks most of a small table of its own, the bytes of that table; otherwise 0. The
 * processor cannot foresee reads in such an order, so the next table is fetched in its own. */
INLINE int64_t own_table_bytes(const matrix *m) {
    const int64_t bytes = m->length * m->step;
    const bool own = m->picked.row != 0 && m->picked.col == 0;
    return own && bytes <= min64(CACHED_BYTES / 8, m->cols * CACHE_LINE) ? bytes : 0;
}

INLINE void gather_each(const matrix m, int64_t size, ad_dtype pick_dtype) {
    const int64_t early = cols_with_prefetch(&m), table_bytes = own_table_bytes(&m);
    for (int64_t row = 0; row < m.rows; row++) {
        char *out = m.direct.at + row * m.direct.row;
        const char *table = m.picked.at + row * m.picked.row;
        const char *picks = m.picks.at + row * m.picks.row;
        for (int64_t at = 0; at < table_bytes && row + 1 < m.rows; at += CACHE_LINE)
            __builtin_prefetch(table + m.picked.row + at);
        int64_t col = 0;
        for (; col < early; col++) {
            prefetch_pick(&m, table + (col + PICKS_AHEAD) * m.picked.col, picks + col * m.picks.col,
                          pick_dtype);
            gather_one(&m, out + col * m.direct.col, table + col * m.picked.col,
                       picks + col * m.picks.col, size, pick_dtype);
        }
#pragma GCC unroll 4
        for (; col < m.cols; col++)
            gather_one(&m, out + col * m.direct.col, table + col * m.picked.col,
                       picks + col * m.picks.col, size, pick_dtype);
    }
}

INLINE void gather_sized(const matrix *m, int64_t size) {
    if (m->picks.col == 0)
        gather_rows(*m, size);
    else
        FOR_PICK_DTYPE(gather_each, m, size, size)
}

static void gather_matrix(const matrix *m) {
    WITH_ELEMENT_SIZE(ad_dtype_size(m->dtype), gather_sized(m, size))
}

static void gather_task(void *context, int64_t index, int worker) {
    (void)worker;
    walk(context, task_share(context, index), gather_matrix);
}

ad_status cpu_gather(stream *s, const pick_plan *plan, ad_error *err) {
    return cpu_run(s, task_count(plan), gather_task, (void *)plan, err);
}

/* ---- Scatter ------------------------------------------------------------------------------- */

#define ADDED_TYPES(X) \
    X(AD_BOOL, b8)     \
    X(AD_UINT8, u8)    \
    X(AD_UINT16, u16)  \
    X(AD_UINT32, u32)  \
    X(AD_UINT64, u64)  \
    X(AD_FLOAT32, f32) X(AD_FLOAT64, f64) X(AD_COMPLEX64, c64) X(AD_COMPLEX128, c128)

/* `added` is the dtype to add in, or 0 to assign. Callers pass constants. */
INLINE void put(char *to, const char *from, int64_t size, ad_dtype added) {
#define ADD(dtype, T) \
    case dtype: *(T *)to = add_##T(*(T *)to, *(const T *)from); break;
    switch (added) {
        ADDED_TYPES(ADD)
    default: memcpy(to, from, (size_t)size);
    }
#undef ADD
}

INLINE void put_row(const matrix *m, char *to, const char *from, int64_t size, ad_dtype added) {
    if (!added) {
        copy_row(to, m->picked.col, from, m->direct.col, m->cols, size);
    } else if (m->picked.col == size && m->direct.col == size && m->cols * size >= CACHE_LINE) {
        function_loop(AD_ADD, added)(to, to, from, NULL, m->cols);
    } else {
        for (int64_t col = 0; col < m->cols; col++)
            put(to + col * m->picked.col, from + col * m->direct.col, size, added);
    }
}

INLINE void scatter_rows(const matrix m, int64_t size, ad_dtype added) {
    for (int64_t row = 0; row < m.rows; row++) {
        const int64_t pick = load_pick(m.picks.at + row * m.picks.row, m.pick_dtype);
        const u64 position = pick_position(pick, m.length);
        if (position - m.first_owned >= m.owned) continue;
        put_row(&m, m.picked.at + row * m.picked.row + (int64_t)position * m.step,
                m.direct.at + row * m.direct.row, size, added);
    }
}

INLINE void scatter_one(const matrix *m, char *table, const char *value, const char *at,
                        int64_t size, ad_dtype added, ad_dtype pick_dtype) {
    int64_t pick = load_pick(at, pick_dtype);
    if (!IS_BELOW(pick, m->length)) {
        pick = (int64_t)pick_position(pick, m->length);
        if (!IS_BELOW(pick, m->length)) return;
    }
    put(table + pick * m->step, value, size, added);
}

/* The task owns every position. */
INLINE void scatter_each(const matrix m, int64_t size, ad_dtype added, ad_dtype pick_dtype) {
    const int64_t early = cols_with_prefetch(&m);
    for (int64_t row = 0; row < m.rows; row++) {
        char *table = m.picked.at + row * m.picked.row;
        const char *values = m.direct.at + row * m.direct.row;
        const char *picks = m.picks.at + row * m.picks.row;
        int64_t col = 0;
        for (; col < early; col++) {
            prefetch_pick(&m, table, picks + col * m.picks.col, pick_dtype);
            scatter_one(&m, table, values + col * m.direct.col, picks + col * m.picks.col, size,
                        added, pick_dtype);
        }
#pragma GCC unroll 2
        for (; col < m.cols; col++)
            scatter_one(&m, table, values + col * m.direct.col, picks + col * m.picks.col, size,
                        added, pick_dtype);
    }
}

INLINE void scatter_typed(const matrix *m, int64_t size, ad_dtype added) {
    if (m->picks.col == 0)
        scatter_rows(*m, size, added);
    else
        FOR_PICK_DTYPE(scatter_each, m, size, size, added)
}

static void assign_matrix(const matrix *m) {
    WITH_ELEMENT_SIZE(ad_dtype_size(m->dtype), scatter_typed(m, size, 0))
}

static void add_matrix(const matrix *m) {
#define ADD(added, T) \
    if (m->dtype == (added)) scatter_typed(m, sizeof(T), added);
    ADDED_TYPES(ADD)
#undef ADD
}

typedef struct scatter_job {
    pick_plan pairs;
    matrix_fn *visit;
    int owners;         /* how many tasks share out the positions */
    int64_t first, end; /* the elements of this round */
} scatter_job;

static void scatter_distinct_task(void *context, int64_t index, int worker) {
    (void)worker;
    const scatter_job *job = context;
    walk(&job->pairs, task_share(&job->pairs, index), job->visit);
}

static void scatter_owned_task(void *context, int64_t owner, int worker) {
    (void)worker;
    const scatter_job *job = context;
    const int64_t length = job->pairs.length, each = divide_up(length, job->owners);
    const share mine = {job->first, job->end, min64(owner * each, length),
                        min64((owner + 1) * each, length)};
    walk(&job->pairs, mine, job->visit);
}

/* Repeats must land in order, so one task writes each position. Wide rows are worth several tasks,
 * each of which reads every pick. */
static ad_status scatter_in_order(stream *s, scatter_job *job, ad_error *err) {
    const pick_plan *pairs = &job->pairs;
    const int last = pairs->rank - 1;
    const int64_t size = pick_plan_size(pairs);
    const bool wide =
        pairs->picks.stride[last] == 0 &&
        pairs->dim[last] * (int64_t)ad_dtype_size(pairs->direct.dtype) >= 2 * CACHE_LINE;
    job->owners = wide ? cpu_width(s, min64(pairs->length, divide_up(size, TASK_ELEMENTS))) : 1;
    const int64_t round = wide ? WIDE_ROUND_ELEMENTS : ROUND_ELEMENTS;
    for (job->first = 0; job->first < size; job->first = job->end) {
        job->end = min64(job->first + round * job->owners, size);
        TRY(cpu_run(s, job->owners, scatter_owned_task, job, err));
    }
    return AD_OK;
}

/* Integers add up alike in any order, so each worker can count into a table of its own. */
typedef struct tally_job {
    const pick_plan *pairs;
    char *tables;
    int64_t table_bytes;
} tally_job;

static void tally_task(void *context, int64_t index, int worker) {
    const tally_job *job = context;
    pick_plan own = *job->pairs;
    own.picked.data = job->tables + worker * job->table_bytes;
    walk(&own, task_share(&own, index), add_matrix);
}

static int64_t tally_bytes(const pick_plan *pairs) {
    return round_up(pairs->length * (int64_t)ad_dtype_size(pairs->picked.dtype), 2 * CACHE_LINE);
}

/* How many workers have enough to count to repay clearing and adding a table each. */
static int tally_workers(const stream *s, const scatter_plan *plan) {
    const pick_plan *pairs = &plan->pairs;
    const bool suits = plan->mode == SCATTER_ADD && pairs->rank == 1 && pairs->step == 1 &&
                       dtype_is_integer(pairs->picked.dtype) && tally_bytes(pairs) <= CACHED_BYTES;
    const int workers = suits ? cpu_width(s, task_count(pairs)) : 0;
    return pairs->length * workers <= pairs->dim[0] ? workers : 0;
}

static ad_status tally(stream *s, const pick_plan *pairs, int workers, ad_error *err) {
    const size_t bytes = (size_t)(tally_bytes(pairs) * workers);
    void *tables;
    TRY(cpu_alloc(s, bytes, &tables, err));
    tally_job job = {pairs, memset(tables, 0, bytes), tally_bytes(pairs)};
    const ad_status status = cpu_run(s, task_count(pairs), tally_task, &job, err);
    block_loop *add = function_loop(AD_ADD, pairs->picked.dtype);
    for (int i = 0; status == AD_OK && i < workers; i++)
        add(pairs->picked.data, pairs->picked.data, job.tables + i * job.table_bytes, NULL,
            pairs->length);
    cpu_release(s, tables, bytes);
    return status;
}

ad_status cpu_scatter(stream *s, const scatter_plan *plan, ad_error *err) {
    const int workers = tally_workers(s, plan);
    if (workers > 1) return tally(s, &plan->pairs, workers, err);

    scatter_job job = {plan->pairs, plan->mode == SCATTER_ADD ? add_matrix : assign_matrix};
    int place = 0; /* of the list's axis, so that the target is walked in the order of memory */
    while (place + 1 < job.pairs.rank && job.pairs.picked.stride[place + 1] > llabs(job.pairs.step))
        place++;
    pick_plan_move_axis(&job.pairs, 0, place);
    if (plan->mode != SCATTER_DISTINCT) return scatter_in_order(s, &job, err);
    return cpu_run(s, task_count(&job.pairs), scatter_distinct_task, &job, err);
}
