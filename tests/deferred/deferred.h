/* A back end that behaves like a GPU at its least convenient, to expose missing fences. It queues
 * the CPU back end's work and runs it late, interleaves streams by $ARRAYD_TEST_SEED, fills new and
 * freed memory with garbage, and can lose its device. It is built as a stand-in for the CUDA
 * module, and is never shipped. */
#pragma once

/* Filling an array with this integer loses the device, once that fill runs. */
#define FAULTING_VALUE 0x7e57fa17

/* A fill with the first never ends, and one with the second takes SLOW_MILLISECONDS. */
#define HANGING_VALUE 0x7e57dead
#define SLOW_VALUE 0x7e575107
#define SLOW_MILLISECONDS 5
