#include "cpu/gather.h"

#include <string.h>

#define TASK_ELEMENTS (1 << 16)

INLINE void gather_sized(char *out, const char *source, size_t size, const uint32_t *picks,
                         int64_t count) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(out + (size_t)i * size, source + picks[i] * size, size);
}

void gather_elements(void *out, const void *source, int64_t element_bytes, const uint32_t *picks,
                     int64_t count) {
    WITH_ELEMENT_SIZE(element_bytes, gather_sized(out, source, size, picks, count))
}

static void gather_task(void *context, int64_t index, int worker) {
    (void)worker;
    const gather_plan *plan = context;
    const int64_t bytes = (int64_t)ad_dtype_size(plan->source.dtype);
    const int64_t end = min64((index + 1) * TASK_ELEMENTS, plan->source.count * plan->keep);
    int64_t at = index * TASK_ELEMENTS;
    for (int64_t row = at / plan->keep; at < end; row++) {
        const int64_t count = min64((row + 1) * plan->keep, end) - at;
        gather_elements((char *)plan->out + at * bytes,
                        (const char *)plan->source.data + row * plan->source.stride * bytes, bytes,
                        plan->order + at, count);
        at += count;
    }
}

ad_status cpu_gather_rows(stream *s, const gather_plan *plan, ad_error *err) {
    const int64_t tasks = divide_up(plan->source.count * plan->keep, TASK_ELEMENTS);
    return cpu_run(s, tasks, gather_task, (void *)plan, err);
}
