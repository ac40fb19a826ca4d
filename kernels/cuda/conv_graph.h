/* One convolution as a cuDNN execution plan, built with its backend API. */
#pragma once

#include "cuda/cudnn_api.h"
#include "plans.h"

enum { CONV_INPUT, CONV_WEIGHT, CONV_OUTPUT, CONV_TENSORS };

/* What a plan depends on. A cache key, so it is all int64_t and has no padding. */
typedef struct conv_problem {
    int64_t dtype, tf32;
    int64_t spatial_rank; /* 2 or 3; the arrays below are used that far */
    int64_t dim[CONV_TENSORS][5], alignment[CONV_TENSORS];
    int64_t stride[3], dilation[3], pad_low[3], pad_high[3];
} conv_problem;

conv_problem conv_problem_of(const conv_plan *plan); /* bias plays no part */

/* What to plan for: the GPU behind a handle, or else a description of one, which needs no GPU. */
typedef struct conv_target {
    const cudnn_api *api;
    cudnnHandle_t handle;
    const char *description;
} conv_target;

/* One thread at a time may use a graph. */
typedef struct conv_graph {
    const cudnn_api *api;
    cudnnBackendDescriptor_t plan;
    size_t workspace_bytes;
    int part_count;
    cudnnBackendDescriptor_t parts[16]; /* the plan and all that it refers to */
} conv_graph;

ad_status conv_graph_build(const conv_target *target, const conv_problem *problem, conv_graph *out,
                           ad_error *err);
void conv_graph_destroy(conv_graph *graph);

/* Queues it on the handle's stream. */
ad_status conv_graph_run(const conv_graph *graph, cudnnHandle_t handle, const conv_plan *plan,
                         void *workspace_memory, ad_error *err);
