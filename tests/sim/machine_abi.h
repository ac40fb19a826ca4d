/* What a compiled kernel and the simulated machine know of each other. */
#pragma once

typedef struct sim_index {
    unsigned x, y, z;
} sim_index;

/* Operations that a group of lanes does together. */
typedef enum sim_warp_op {
    SIM_SYNCWARP,
    SIM_SHUFFLE, /* gives the value of lane `source` */
    SIM_BALLOT,
    SIM_MATCH
} sim_warp_op;

typedef struct sim_machine {
    sim_index thread, block, block_dim, grid_dim;
    void *dynamic_shared;
    void *(*static_shared)(int site, unsigned long bytes);
    int (*barrier)(int site, int predicate); /* counts the threads whose predicate holds */
    unsigned long long (*warp)(sim_warp_op op, unsigned mask, unsigned long long value, int source);
} sim_machine;

/* A kernel's library exports one of these under the kernel's name. */
typedef struct sim_kernel {
    void (*run)(const void *params);
    const sim_machine **machine;
    unsigned long params_bytes;
    unsigned max_threads;
} sim_kernel;
