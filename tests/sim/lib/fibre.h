/* Stacks that take turns on one thread. swapcontext() makes a system call at every switch, and a
 * sorting kernel switches at every shuffle. */
#pragma once

#include <stddef.h>

typedef struct fibre {
    void *stack_pointer;
    const void *stack;
    size_t stack_bytes;
} fibre;

/* Gives `f` a stack, for good, on which its first turn calls `entry`. That must not return. */
void fibre_init(fibre *f, void (*entry)(void));

void fibre_resume(fibre *f); /* runs f until it yields; one thread at a time */
void fibre_yield(fibre *f);  /* called by f */
