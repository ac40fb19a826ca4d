#include "store/poison.h"

#include <stdlib.h>

/* Its first reference is never dropped. */
static poison no_memory = {
    .refs = 1,
    .error = {.code = AD_OUT_OF_MEMORY,
              .operand = -1,
              .expected.shape.rank = -1,
              .actual.shape.rank = -1,
              .message = "an earlier call failed, and no memory was left to record why."},
};

poison *poison_create(const ad_error *error) {
    poison *p = malloc(sizeof *p);
    if (!p) return poison_ref(&no_memory);
    atomic_init(&p->refs, 1);
    p->error = *error;
    return p;
}

poison *poison_for_dead_writer(const char *op) {
    ad_error error;
    error_set(&error, AD_WRITER_DIED,
              "the process that was writing this array went away part-way through.");
    error_hint(&error, AD_FIX_NONE, "Its values are lost; share a new array.");
    error_name_op(&error, op);
    return poison_create(&error);
}

poison *poison_ref(poison *p) {
    atomic_fetch_add(&p->refs, 1);
    return p;
}

void poison_unref(poison *p) {
    if (p && atomic_fetch_sub(&p->refs, 1) == 1 && p != &no_memory) free(p);
}
