/* gather and scatter: a range of the index space is walked as matrices of its last two axes. */
#include <string.h>

#include "common/pick.h"
#include "common/pick_plan.h"
#include "cpu/gather.h"

#define TASK_ELEMENTS (1 << 16)
#define ROWS_AHEAD 8 /* far enough that a row has come from memory when its turn comes */

/* One operand of a matrix. Strides are in bytes. */
typedef struct side {
    char *at;
    int64_t row, col;
} side;

typedef struct matrix {
    int64_t rows, cols;
    side direct, picked, picks;
    int64_t length, step; /* the step is in bytes */
    ad_dtype dtype, pick_dtype;
} matrix;

typedef void matrix_fn(const matrix *m);

static side side_at(const pick_plan *plan, const map_operand *operand, const int64_t *index) {
    const int64_t size = (int64_t)ad_dtype_size(operand->dtype);
    const int last = plan->rank - 1;
    side s = {operand->data, last > 0 ? operand->stride[last - 1] * size : 0,
              operand->stride[last] * size};
    for (int axis = 0; axis <= last; axis++)
        s.at += index[axis] * operand->stride[axis] * size;
    return s;
}

/* Visits one task's elements in row-major order. */
static void walk(const pick_plan *plan, int64_t first, int64_t end, matrix_fn *visit) {
    const int last = plan->rank - 1;
    matrix m = {.length = plan->length,
                .step = plan->step * (int64_t)ad_dtype_size(plan->picked.dtype),
                .dtype = plan->picked.dtype,
                .pick_dtype = plan->picks.dtype};
    for (; first < end; first += m.rows * m.cols) {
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
    return dtype == AD_INT64   ? *(const volatile int64_t *)at
           : dtype == AD_INT32 ? (int64_t) * (const volatile int32_t *)at
                               : (int64_t) * (const volatile uint32_t *)at;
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

INLINE void gather_each(const matrix m, int64_t size, ad_dtype pick_dtype) {
    for (int64_t row = 0; row < m.rows; row++) {
        char *out = m.direct.at + row * m.direct.row;
        const char *source = m.picked.at + row * m.picked.row;
        const char *picks = m.picks.at + row * m.picks.row;
        for (int64_t col = 0; col < m.cols; col++) {
            const int64_t pick = load_pick(picks + col * m.picks.col, pick_dtype);
            const int64_t offset = pick_position_or_first(pick, m.length) * m.step;
            memcpy(out + col * m.direct.col, source + col * m.picked.col + offset, (size_t)size);
        }
    }
}

INLINE void gather_sized(const matrix *m, int64_t size) {
    if (m->picks.col == 0)
        gather_rows(*m, size);
    else if (m->pick_dtype == AD_INT64)
        gather_each(*m, size, AD_INT64);
    else if (m->pick_dtype == AD_INT32)
        gather_each(*m, size, AD_INT32);
    else
        gather_each(*m, size, AD_UINT32);
}

static void gather_matrix(const matrix *m) {
    WITH_ELEMENT_SIZE(ad_dtype_size(m->dtype), gather_sized(m, size))
}

static void gather_task(void *context, int64_t index, int worker) {
    (void)worker;
    const pick_plan *plan = context;
    walk(plan, index * TASK_ELEMENTS, min64((index + 1) * TASK_ELEMENTS, pick_plan_size(plan)),
         gather_matrix);
}

ad_status cpu_gather(stream *s, const pick_plan *plan, ad_error *err) {
    return cpu_run(s, divide_up(pick_plan_size(plan), TASK_ELEMENTS), gather_task, (void *)plan,
                   err);
}
