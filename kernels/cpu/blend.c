/* blend: a task takes a range of the output, and goes through it a row at a time. */
#include "common/scalar.h"
#include "cpu/cpu.h"

#define TASK_ELEMENTS (1 << 17)

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define DEFINE_BLEND(T)                                                                 \
    INLINE T mix_##T(T low, T high, T weight) {                                         \
        return (1 - weight) * low + weight * high;                                      \
    }                                                                                   \
    VECTORISED static void blend_##T(const blend_plan *p, int64_t first, int64_t end) { \
        const int64_t *lows = p->picks, *highs = p->picks + p->to;                      \
        const T *weights = p->weights;                                                  \
        const int64_t inner = p->inner, length = inner == 1 ? p->to : inner;            \
        for (int64_t row = first / length; row * length < end; row++) {                 \
            const int64_t start = max64(first - row * length, 0);                       \
            const int64_t stop = min64(end - row * length, length);                     \
            T *out = (T *)p->out + row * length;                                        \
            if (inner == 1) {                                                           \
                const T *in = (const T *)p->source + row * p->from;                     \
                INDEPENDENT for (int64_t i = start; i < stop; i++) {                    \
                    out[i] = mix_##T(in[lows[i]], in[highs[i]], weights[i]);            \
                }                                                                       \
                continue;                                                               \
            }                                                                           \
            const int64_t at = row % p->to;                                             \
            const T *in = (const T *)p->source + row / p->to * p->from * inner;         \
            const T *low = in + lows[at] * inner, *high = in + highs[at] * inner;       \
            const T weight = weights[at];                                               \
            INDEPENDENT for (int64_t i = start; i < stop; i++) {                        \
                out[i] = mix_##T(low[i], high[i], weight);                              \
            }                                                                           \
        }                                                                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_BLEND(f32)
DEFINE_BLEND(f64)

static int64_t size_of(const blend_plan *plan) {
    return plan->outer * plan->to * plan->inner;
}

static void blend_task(void *context, int64_t index, int worker) {
    (void)worker;
    const blend_plan *plan = context;
    const int64_t first = index * TASK_ELEMENTS, end = min64(first + TASK_ELEMENTS, size_of(plan));
    (plan->dtype == AD_FLOAT32 ? blend_f32 : blend_f64)(plan, first, end);
}

ad_status cpu_blend(stream *s, const blend_plan *plan, ad_error *err) {
    return cpu_run(s, divide_up(size_of(plan), TASK_ELEMENTS), blend_task, (void *)plan, err);
}
