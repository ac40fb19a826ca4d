#include "ops/lowerings.h"

const lowering lowerings[OP_END] = {
    [OP_ALLOC] = {lower_alloc},
    [OP_FULL] = {lower_constant, .fusible = true},
    [OP_ARANGE] = {lower_arange, .fusible = true},
    [OP_RESHAPE] = {lower_reshape},
    [OP_CAST] = {lower_cast, .fusible = true, .takes_fused = true},
    [OP_TO] = {lower_cast},
    [OP_TRANSFER] = {lower_assign},
    [OP_ASSIGN] = {lower_assign, .takes_fused = true},
    [OP_FILL] = {lower_constant},
    [OP_MATMUL] = {lower_matmul},
    [OP_CONV] = {lower_conv},
    [OP_SORT] = {lower_sort, .rereads = true},
    [OP_ARGSORT] = {lower_argsort, .rereads = true},
    [OP_TOPK] = {lower_topk, .rereads = true},
    [OP_MEDIAN] = {lower_quantile, .rereads = true},
    [OP_QUANTILE] = {lower_quantile, .rereads = true},
    [OP_SEARCHSORTED] = {lower_searchsorted},
    [OP_APPLY] = {lower_elementwise, .fusible = true, .takes_fused = true},
    [OP_MAP] = {lower_elementwise, .fusible = true, .takes_fused = true},
};
