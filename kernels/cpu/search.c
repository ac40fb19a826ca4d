#include "common/scalar.h"
#include "cpu/cpu.h"
#include "rules/functions.h"

#define TASK_VALUES (1 << 14)

/* Searches that take each step together, so that their cache misses overlap. */
#define BATCH 64

/* Every step halves what is left whatever it finds, so an unsorted table is safe too. */
#define DEFINE_SEARCH(code, T, unused)                                                          \
    INLINE bool goes_before_##T(T entry, u64 key, bool right) {                                 \
        return (sort_key_##T(entry) < key) | (right & (sort_key_##T(entry) == key));            \
    }                                                                                           \
    static void search_##T(const search_plan *plan, int64_t first, int64_t count) {             \
        const T *table = plan->table, *values = (const T *)plan->values + first;                \
        const bool right = plan->right;                                                         \
        u64 keys[BATCH];                                                                        \
        int64_t at[BATCH] = {0};                                                                \
        for (int64_t i = 0; i < count; i++)                                                     \
            keys[i] = sort_key_##T(values[i]);                                                  \
        for (int64_t left = plan->table_length; left > 1; left -= left / 2)                     \
            for (int64_t i = 0; i < count; i++)                                                 \
                at[i] += goes_before_##T(table[at[i] + left / 2], keys[i], right) * (left / 2); \
        for (int64_t i = 0; i < count; i++)                                                     \
            plan->out[first + i] = at[i] + goes_before_##T(table[at[i]], keys[i], right);       \
    }
TYPES_ORDERED(DEFINE_SEARCH, )

#define SEARCH_ROW(code, T, unused) [code] = search_##T,
static void (*const searches[])(const search_plan *, int64_t,
                                int64_t) = {TYPES_ORDERED(SEARCH_ROW, )};

static void search_task(void *context, int64_t index, int worker) {
    (void)worker;
    const search_plan *plan = context;
    const int64_t end = min64((index + 1) * TASK_VALUES, plan->value_count);
    for (int64_t first = index * TASK_VALUES; first < end; first += BATCH)
        searches[plan->dtype](plan, first, min64(BATCH, end - first));
}

ad_status cpu_search(stream *s, const search_plan *plan, ad_error *err) {
    return cpu_run(s, divide_up(plan->value_count, TASK_VALUES), search_task, (void *)plan, err);
}
