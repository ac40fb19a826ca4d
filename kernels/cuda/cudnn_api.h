/* cuDNN 9, loaded at run time so that the module starts without it. */
#pragma once

#include <cudnn_graph.h>

#include "rules/error.h"

#define CUDNN_FUNCTIONS(X)      \
    X(BackendCreateDescriptor)  \
    X(BackendDestroyDescriptor) \
    X(BackendExecute)           \
    X(BackendFinalize)          \
    X(BackendGetAttribute)      \
    X(BackendSetAttribute)      \
    X(Create)                   \
    X(Destroy)                  \
    X(GetErrorString)           \
    X(GetVersion)               \
    X(SetStream)

#define DECLARE_CUDNN_FUNCTION(name) __typeof__(cudnn##name) *name;
typedef struct cudnn_api {
    CUDNN_FUNCTIONS(DECLARE_CUDNN_FUNCTION)
} cudnn_api;

/* Gives AD_MISSING_LIBRARY, naming the file at fault. What loads stays loaded. */
ad_status cudnn_load(cudnn_api *api, ad_error *err);

/* `doing` completes "while". */
ad_status cudnn_check(const cudnn_api *api, cudnnStatus_t status, const char *doing, ad_error *err);
