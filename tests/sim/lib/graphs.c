/* Stream capture, and the graphs that it makes. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "sim.h"

typedef struct node {
    struct node *prev, *next;
    sim_work *run;
    _Alignas(16) char arguments[];
} node;

struct CUgraph_st {
    node *nodes;
};

struct CUgraphExec_st {
    node *nodes;
};

static atomic_int captures;

bool sim_is_capturing(void) {
    return captures > 0;
}

void sim_submit(cudaStream_t stream, sim_work *run, const void *arguments, size_t bytes) {
    if (!stream->capture) {
        run(arguments);
        return;
    }
    node *added = malloc(sizeof *added + bytes);
    if (!added) abort();
    added->run = run;
    memcpy(added->arguments, arguments, bytes);
    DL_APPEND(stream->capture->nodes, added);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    const cudaError_t error = sim_check_live_stream(stream);
    if (error != cudaSuccess) return error;
    if (mode == cudaStreamCaptureModeGlobal)
        return sim_result(cudaErrorInvalidValue); /* couples clients */
    stream->capture = calloc(1, sizeof *stream->capture);
    captures += stream->capture != NULL;
    return sim_result(stream->capture ? cudaSuccess : cudaErrorMemoryAllocation);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    if (!stream->capture) return sim_result(cudaErrorIllegalState);
    *pGraph = stream->capture;
    stream->capture = NULL;
    captures--;
    return sim_check_stream(stream);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags) {
    *pGraphExec = flags == 0 ? malloc(sizeof **pGraphExec) : NULL;
    if (!*pGraphExec) return sim_result(cudaErrorMemoryAllocation);
    (*pGraphExec)->nodes = graph->nodes;
    graph->nodes = NULL;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    const cudaError_t error = sim_check_live_stream(stream);
    for (const node *each = graphExec->nodes; error == cudaSuccess && each; each = each->next)
        each->run(each->arguments);
    return error;
}

static cudaError_t destroy(void *graph, node *nodes) {
    node *each, *next;
    DL_FOREACH_SAFE (nodes, each, next)
        free(each);
    free(graph);
    return sim_result(cudaSuccess);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return destroy(graph, graph->nodes);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    return destroy(graphExec, graphExec->nodes);
}
