#include "fibre.h"

#include <assert.h>
#include <sys/mman.h>

#define STACK_BYTES ((size_t)256 << 10)
#define GUARD_BYTES ((size_t)4096)

/* AddressSanitizer must be told of every switch. These are NULL without it. */
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **saved, const void *stack,
                                                          size_t bytes);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *saved, const void **old_stack,
                                                           size_t *old_bytes);

/* Pushes the registers that x86-64 calls preserve, swaps stacks, and pops the other side's. It
 * leaves by a jump, which the processor predicts better than a return to another caller. */
#define SAVED_REGISTERS 6
__attribute__((visibility("hidden"))) void switch_stack(void **save, void *load);
__asm__(".pushsection .text\n"
        "switch_stack:\n"
        "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rdi)\n"
        "  mov %rsi, %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "  pop %rax; jmp *%rax\n"
        ".popsection");

static fibre resumer;
static void (*fibre_entry)(void);

static void arrive(void *saved, fibre *from) {
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(saved, &from->stack, &from->stack_bytes);
}

static void switch_to(fibre *from, fibre *to) {
    void *saved = NULL;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&saved, to->stack, to->stack_bytes);
    switch_stack(&from->stack_pointer, to->stack_pointer);
    arrive(saved, to);
}

static void first_turn(void) {
    arrive(NULL, &resumer);
    fibre_entry();
}

void fibre_init(fibre *f, void (*entry)(void)) {
    assert(!fibre_entry || fibre_entry == entry);
    fibre_entry = entry;
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    assert(stack != MAP_FAILED);
    mprotect(stack, GUARD_BYTES, PROT_NONE);

    /* Staggered, or the tops of all stacks would compete for the same cache sets. */
    static size_t count;
    void **top = (void **)(stack + STACK_BYTES - count++ % 32 * 832);
    top[-2] = (void *)first_turn; /* above it, the slot of a return address */
    *f = (fibre){top - 2 - SAVED_REGISTERS, stack, STACK_BYTES};
}

void fibre_resume(fibre *f) {
    switch_to(&resumer, f);
}

void fibre_yield(fibre *f) {
    switch_to(f, &resumer);
}
