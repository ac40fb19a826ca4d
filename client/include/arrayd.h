/* libarrayd: arrays that live in an arrayd daemon. Valid C99 and C++; link with -larrayd.
 *
 * Errors     A call that fails returns NULL or a non-zero ad_status, and ad_last_error() says why.
 *            A call given a NULL array or client fails too and keeps that error, so a chain of
 *            calls needs one check, at its end.
 * Queueing   A call that the library expects to succeed is queued and returns at once. One that it
 *            expects to fail goes to the daemon, and that very call returns the daemon's error.
 *            A queued call that still fails (no memory, say) poisons the array that it would have
 *            written and whatever is computed from it; ad_read() and ad_sync() report it.
 * Ownership  Release every array that a call returns, views included, with ad_release(), or leave
 *            them all to ad_disconnect(). A view keeps its memory alive.
 * Threads    Any thread may use any client or array. Calls on one client take effect in the order
 *            in which they were made. The library starts no thread, raises no signal and prints
 *            nothing.
 * Fork       A child of fork() can use inherited clients and arrays at once. Its device arrays are
 *            copy-on-write snapshots; host arrays and read-only ones stay shared. fork() waits for
 *            calls that are queued, or under way in other threads.
 * Axes       Negative axes and indices count from the end. */
#ifndef ARRAYD_H
#define ARRAYD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AD_API __attribute__((visibility("default")))

/* ---- Vocabulary. Enum values are stable and equal to those in arrayd.proto. ---------------- */

typedef enum ad_dtype {
    AD_BOOL = 1, /* one byte; any value but 0 is true */
    AD_INT8,
    AD_INT16,
    AD_INT32,
    AD_INT64,
    AD_UINT8,
    AD_UINT16,
    AD_UINT32,
    AD_UINT64,
    AD_FLOAT16,
    AD_BFLOAT16,
    AD_FLOAT32,
    AD_FLOAT64,
    AD_COMPLEX64,
    AD_COMPLEX128
} ad_dtype;

/* The operands of an op must share a placement. Only ad_to(), ad_transfer(), reads and writes
 * cross between the two. */
typedef enum ad_placement {
    AD_DEVICE = 1, /* on the GPU, or in the daemon's own memory when it runs on the CPU */
    AD_HOST        /* in memory shared with this process; ops run on the CPU and are waited for */
} ad_placement;

typedef enum ad_order { AD_ROW_MAJOR, AD_COLUMN_MAJOR } ad_order;

#define AD_MAX_RANK 16

typedef struct ad_shape {
    int rank;
    int64_t dim[AD_MAX_RANK];
} ad_shape;

/* AD_SHAPE(2, 3) is the shape of a 2 by 3 matrix; AD_RANK0 that of a single value. */
#ifdef __cplusplus
#define AD_SHAPE(...) (ad_shape{AD_COUNT_(__VA_ARGS__), {__VA_ARGS__}})
#define AD_RANK0 (ad_shape{0, {0}})
#else
#define AD_SHAPE(...) ((ad_shape){AD_COUNT_(__VA_ARGS__), {__VA_ARGS__}})
#define AD_RANK0 ((ad_shape){0, {0}})
#endif
#define AD_COUNT_(...) \
    AD_17TH_(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define AD_17TH_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count

/* A literal number, with no placement. It takes the dtype of the array that it meets; one that
 * does not fit that dtype (300 in uint8, NaN in int32) is an error. */
typedef struct ad_scalar {
    ad_dtype dtype; /* AD_BOOL (in as.i), AD_INT64, AD_UINT64, AD_FLOAT64 or AD_COMPLEX128 */
    union {
        int64_t i;
        uint64_t u;
        double f[2]; /* real and imaginary part */
    } as;
} ad_scalar;

AD_API ad_scalar ad_bool(bool value);
AD_API ad_scalar ad_int(int64_t value);
AD_API ad_scalar ad_uint(uint64_t value);
AD_API ad_scalar ad_float(double value);
AD_API ad_scalar ad_complex(double real, double imag);

AD_API const char *ad_dtype_name(ad_dtype dtype); /* "float32"; "invalid" for any other value */
AD_API size_t ad_dtype_size(ad_dtype dtype);      /* in bytes; 0 for any other value */

/* The dtype that arrays of `dtypes` and the literals are promoted to together. It is 0 if there is
 * no dtype, or if one is invalid. */
AD_API ad_dtype ad_result_type(int dtype_count, const ad_dtype *dtypes, int literal_count,
                               const ad_scalar *literals);

/* ---- Errors -------------------------------------------------------------------------------- */

typedef enum ad_status {
    AD_OK,
    AD_INVALID_ARGUMENT,
    AD_SHAPE_MISMATCH,
    AD_DTYPE_MISMATCH,
    AD_PLACEMENT_MISMATCH,
    AD_INDEX_OUT_OF_RANGE,
    AD_NEEDS_COPY,        /* the view asked for cannot be made from these strides */
    AD_OVERLAPPING_WRITE, /* the target holds some element more than once */
    AD_BAD_HANDLE,
    AD_LIMIT_EXCEEDED,
    AD_OUT_OF_MEMORY,
    AD_QUOTA_EXCEEDED,
    AD_MISSING_LIBRARY,
    AD_UNSUPPORTED,
    AD_PROTOCOL_ERROR,
    AD_DEVICE_FAULT,     /* the GPU failed; the daemon exits */
    AD_NO_DAEMON,        /* no daemon answered, or the connection broke during the call */
    AD_DAEMON_RESTARTED, /* the array belongs to a connection that has ended */
    AD_CANCELLED,
    AD_INTERNAL_ERROR,
    AD_READ_ONLY,
    AD_NOT_FOUND,     /* no such name or token, or not for this user */
    AD_STORAGE_ERROR, /* the disk failed or is full, or a stored file is damaged */
    AD_WRITER_DIED    /* a process died while writing this shared array */
} ad_status;

/* The kind of fix that a hint describes, for programs that word hints themselves. */
typedef enum ad_fix {
    AD_FIX_NONE,      /* the hint, if there is one, names no call */
    AD_FIX_MOVE,      /* move the operand to expected.placement */
    AD_FIX_CAST,      /* cast the operand to expected.dtype */
    AD_FIX_COPY,      /* use a dense copy of the operand */
    AD_FIX_ALLOW_COPY /* let reshape copy */
} ad_fix;

/* What an operand was, or should have been. Parts that do not bear on the error are 0, and
 * shape.rank is then -1. */
typedef struct ad_traits {
    ad_dtype dtype;
    ad_placement placement;
    ad_shape shape;
} ad_traits;

typedef struct ad_error {
    ad_status code;
    char op[24];           /* the op that failed; for poison, the first that did */
    int operand;           /* index of the input at fault, or -1 */
    char operand_name[24]; /* "weight", or empty */
    ad_traits expected, actual;
    char message[200]; /* the cause, in one line */
    ad_fix fix;
    char hint[128]; /* what to do about it, or empty */
    char text[300]; /* code, op, message and hint together, ready to print */
} ad_error;

/* The calling thread's latest failure. Never NULL; calls that succeed leave it alone. */
AD_API const ad_error *ad_last_error(void);
AD_API const char *ad_status_name(ad_status code); /* "SHAPE_MISMATCH" */

/* ---- Connections --------------------------------------------------------------------------- */

typedef struct ad_client ad_client;
typedef struct ad_array ad_array;

/* Connects to `socket`, or if that is NULL to $ARRAYD_SOCKET, else to /run/arrayd/gpuN.sock with
 * N from $ARRAYD_GPU (default 0). If that does not exist either, it uses a daemon of this user's
 * own, and starts it if need be. If the connection breaks, the next call makes a new one. */
AD_API ad_client *ad_connect(const char *socket);

/* The same, but the client's first call is what connects. If `socket` is NULL and `gpu` is not
 * negative, it goes to that GPU's daemon whatever the environment says. */
AD_API ad_client *ad_connect_later(const char *socket, int gpu);

/* The path that ad_connect() settled on. It lasts as long as the client, which must not be NULL. */
AD_API const char *ad_socket_of(const ad_client *client);

/* Finishes queued calls, then frees the client and all its arrays, which no other thread may be
 * using. When it returns they count against no quota. Returns what ad_sync() would. Accepts NULL.
 */
AD_API ad_status ad_disconnect(ad_client *client);

/* Sends queued calls without waiting for them. */
AD_API ad_status ad_flush(ad_client *client);

/* Waits for every call so far, and reports the first failure that nothing has reported yet. */
AD_API ad_status ad_sync(ad_client *client);

/* For a binding whose interpreter has a global lock and signal handlers of its own. Both are called
 * by the thread that waits, in the middle of its call, and must not call this library. */
typedef struct ad_wait_hooks {
    /* The thread may be about to sleep, for the daemon or behind another thread's call. */
    void (*before_waiting)(void);

    /* Asked after a signal, and every 100 ms. On true the call fails with AD_CANCELLED. The client
     * and its arrays stay usable, and the daemon may still carry the call out. */
    bool (*should_give_up)(void);
} ad_wait_hooks;

/* Call it before any other thread uses `client`. A call that is only queued runs neither hook. */
AD_API void ad_set_wait_hooks(ad_client *client, ad_wait_hooks hooks);

/* Bounds on what may be held. 0 means no bound. */
typedef struct ad_amounts {
    uint64_t device_bytes, host_bytes, disk_bytes;
    uint64_t handles; /* tokens count too */
    uint64_t connections, host_arrays, named_arrays;
} ad_amounts;

typedef struct ad_info {
    char version[32];     /* of the daemon */
    char backend[16];     /* what serves AD_DEVICE: "cuda" or "cpu" */
    char device[128];     /* the GPU's or CPU's name */
    char libraries[256];  /* names and versions, and any that did not load */
    uint8_t gpu_uuid[16]; /* as cuDeviceGetUuid() gives it; zeros with no GPU */
    uint64_t device_bytes_total;
    uint64_t device_bytes_used, host_bytes_used; /* by all clients */
    uint64_t user_quota;                         /* device bytes; 0 for no quota */
    uint64_t connections;
    /* This connection's counters: */
    uint64_t handles;
    uint64_t launches; /* primitives run: kernels and library calls */
    uint64_t packs;    /* operands copied because a primitive could not take them as they were */
    uint64_t scratch_bytes; /* the most temporary memory that the latest computing op held */
                            /* What this user holds, over all its connections, names and tokens: */
    uint64_t user_device_bytes, user_host_bytes, user_disk_bytes, user_handles;

    ad_amounts limits;          /* on all users together */
    ad_amounts quotas;          /* on this user */
    uint64_t max_frame_bytes;   /* of one message */
    uint64_t max_rank;          /* of one array */
    uint64_t max_handles;       /* of one connection */
    uint64_t max_elements;      /* of one op */
    uint64_t max_multiply_adds; /* likewise */
} ad_info;

AD_API ad_status ad_get_info(ad_client *client, ad_info *info);

/* One connection to the daemon. Counts run from its start. */
typedef struct ad_activity {
    uint64_t id;      /* not reused while the daemon runs */
    uint32_t user;    /* a Unix user id */
    int32_t pid;      /* as the daemon sees it; 0 if that is not known */
    char process[16]; /* its name, with anything unprintable replaced; may be empty */
    uint64_t device_bytes, host_bytes; /* that it allocated and that still exist */
    uint64_t requests, errors;
    uint64_t device_nanoseconds; /* spent launching work on the device, or waiting for it */
} ad_activity;

/* In these two, root and the daemon's own user see every user, and others only themselves. The
 * first gives every connection but this one, oldest first, and the second Prometheus's text format.
 * free() the result. */
AD_API ad_status ad_get_activity(ad_client *client, ad_activity **connections, size_t *count);
AD_API ad_status ad_get_metrics(ad_client *client, char **text);

/* ---- Making and freeing arrays ------------------------------------------------------------- */

/* A new array of zeros. From 1 MiB up it is waited for, so that it fails here if it must. */
AD_API ad_array *ad_alloc(ad_client *client, ad_dtype dtype, ad_shape shape, ad_order order,
                          ad_placement placement);

/* A row-major array with `value` in every element. */
AD_API ad_array *ad_full(ad_client *client, ad_dtype dtype, ad_shape shape, ad_scalar value,
                         ad_placement placement);

/* start, start + step, ... up to but not including stop, with NumPy's length and values. An
 * integer dtype needs integer arguments. */
AD_API ad_array *ad_arange(ad_client *client, ad_dtype dtype, ad_scalar start, ad_scalar stop,
                           ad_scalar step, ad_placement placement);

/* A row-major device array holding a copy of `data`, which must be `bytes` long. */
AD_API ad_array *ad_upload(ad_client *client, ad_dtype dtype, ad_shape shape, const void *data,
                           size_t bytes);

/* Frees the handle, and the memory once no view of it is left. Accepts NULL. */
AD_API void ad_release(ad_array *x);

/* ---- Describing arrays. These never talk to the daemon. `x` must not be NULL. -------------- */

AD_API ad_dtype ad_dtype_of(const ad_array *x);
AD_API ad_placement ad_placement_of(const ad_array *x);
AD_API ad_shape ad_shape_of(const ad_array *x);
AD_API const int64_t *ad_strides_of(const ad_array *x); /* in elements, signed, one per axis */
AD_API int64_t ad_size_of(const ad_array *x);           /* number of elements */
AD_API bool ad_is_read_only(const ad_array *x);

/* ---- Moving data. Buffers hold elements in row-major order, whatever the array's strides. --- */

/* `bytes` must be the size of the whole array. A write has copied `data` when it returns. */
AD_API ad_status ad_read(const ad_array *x, void *data, size_t bytes);
AD_API ad_status ad_write(ad_array *x, const void *data, size_t bytes);

/* ad_read() of up to 16 arrays of one client, such as both results of ad_topk(), for the price of
 * one round trip. data[i] is bytes[i] long. */
AD_API ad_status ad_read_together(int count, ad_array *const *arrays, void *const *data,
                                  const size_t *bytes);

/* ad_read() and ad_write() for `count` elements, from element `first` in row-major order. */
AD_API ad_status ad_read_range(const ad_array *x, int64_t first, int64_t count, void *data);
AD_API ad_status ad_write_range(ad_array *x, int64_t first, int64_t count, const void *data);

/* The address of a host array's first element; ad_strides_of() leads to the rest. It is valid
 * until `x` is released, and not writable if `x` is read-only. A device array gives
 * AD_PLACEMENT_MISMATCH. */
AD_API void *ad_host_data(ad_array *x);

/* A row-major copy of `x` in `placement`. It is a copy even if `x` is there already. */
AD_API ad_array *ad_to(const ad_array *x, ad_placement placement);

/* ad_to() into an existing array of the same shape and dtype. Reusing one host array is the
 * fastest way on and off a GPU, because its memory stays pinned. */
AD_API ad_status ad_transfer(ad_array *target, const ad_array *source);

/* How many writes this client has issued to `x` and its views. It does not ask the daemon, so
 * stores through a mapping and other clients' writes are not counted. */
AD_API uint64_t ad_writes_of(const ad_array *x);

/* ---- Views. They share memory with `x`, and every op takes every one of them. -------------- */

#define AD_NONE INT64_MIN /* a bound left out, as in Python's x[::-1] */

/* x[start:stop:step] along `axis`, by Python's rules: bounds are clamped, step is not 0. */
AD_API ad_array *ad_slice(const ad_array *x, int axis, int64_t start, int64_t stop, int64_t step);

/* x[index] along `axis`. The result has one axis fewer. */
AD_API ad_array *ad_index(const ad_array *x, int axis, int64_t index);

/* Axis i of the result is axis axes[i] of x. `count` is the rank of x. */
AD_API ad_array *ad_permute(const ad_array *x, int count, const int *axes);

AD_API ad_array *ad_flip(const ad_array *x, int axis);

/* Repeats x along new leading axes and axes of length 1. Writing to the result is an error. */
AD_API ad_array *ad_broadcast(const ad_array *x, ad_shape shape);

/* The same bytes as another dtype. If the sizes differ, the last axis must be contiguous, and it
 * grows or shrinks to match; a wider dtype also needs its elements aligned to their size. */
AD_API ad_array *ad_reinterpret(const ad_array *x, ad_dtype dtype);

typedef enum ad_copy_policy {
    AD_COPY_NEVER, /* fail with AD_NEEDS_COPY, since a silent copy would lose later writes */
    AD_COPY_IF_NEEDED,
    AD_COPY_ALWAYS
} ad_copy_policy;

/* The same elements, counted in `order`, with another shape. One length may be -1. */
AD_API ad_array *ad_reshape(const ad_array *x, ad_shape shape, ad_order order, ad_copy_policy copy);

/* ---- Copying and assigning ----------------------------------------------------------------- */

/* Casts round to nearest even. Integers wrap; floats saturate as integers, and NaN becomes 0.
 * Complex to real is an error, because it would drop the imaginary part. */
AD_API ad_array *ad_cast(const ad_array *x, ad_dtype dtype); /* row-major */
AD_API ad_array *ad_copy(const ad_array *x, ad_order order);

/* target[...] = value, with broadcasting and casting. If the two overlap, the value is read first.
 */
AD_API ad_status ad_assign(ad_array *target, const ad_array *value);
AD_API ad_status ad_fill(ad_array *target, ad_scalar value);

/* ---- Elementwise functions. Operands broadcast, and are promoted as in NumPy 2. A chain of these
 * calls, with an assign or a reduction after it, runs as one kernel if the results along the way
 * are released before the queue is sent; docs/c-api.md has the details. That changes no bits. -- */

/* Those of the Python array API standard have its special cases. docs/ops.md lists their dtypes.
 * Transcendental functions are within a few units in the last place, and there back ends may
 * differ. Integer division by 0 gives 0, and negative powers of integers are truncated. */
typedef enum ad_function {
    AD_NEGATIVE = 1,
    AD_ABS,
    AD_SQRT,
    AD_FLOOR,
    AD_ISNAN,
    AD_LOGICAL_NOT,
    AD_REAL,
    AD_IMAG,
    AD_SORT_KEY,        /* an unsigned integer that orders as ad_sort() does */
    AD_TOTAL_ORDER_KEY, /* one that orders as IEEE 754 totalOrder: -NaN, -inf, -0, +0, inf, NaN */
    AD_ADD,
    AD_SUBTRACT,
    AD_MULTIPLY,
    AD_DIVIDE,
    AD_REMAINDER,
    AD_MINIMUM,
    AD_MAXIMUM,
    AD_BITWISE_AND,
    AD_BITWISE_OR,
    AD_BITWISE_XOR,
    AD_SHIFT_LEFT,
    AD_SHIFT_RIGHT,
    AD_EQUAL,
    AD_NOT_EQUAL,
    AD_LESS,
    AD_LESS_EQUAL,
    AD_GREATER,
    AD_GREATER_EQUAL,
    AD_LOGICAL_AND,
    AD_LOGICAL_OR,
    AD_WHERE, /* (condition, a, b) */
    AD_CLIP,  /* (x, low, high) */
    AD_ATAN2,
    AD_COPYSIGN,
    AD_FLOOR_DIVIDE,
    AD_HYPOT,
    AD_LOGADDEXP,
    AD_LOGICAL_XOR,
    AD_NEXTAFTER,
    AD_POW,
    AD_ACOS,
    AD_ACOSH,
    AD_ASIN,
    AD_ASINH,
    AD_ATAN,
    AD_ATANH,
    AD_BITWISE_INVERT,
    AD_CEIL,
    AD_CONJ,
    AD_COS,
    AD_COSH,
    AD_ERF,
    AD_EXP,
    AD_EXPM1,
    AD_GELU, /* the exact one, by erf */
    AD_ISFINITE,
    AD_ISINF,
    AD_LOG,
    AD_LOG10,
    AD_LOG1P,
    AD_LOG2,
    AD_POSITIVE,
    AD_RECIPROCAL,
    AD_RELU,
    AD_ROUND,
    AD_SIGMOID,
    AD_SIGN,
    AD_SIGNBIT,
    AD_SIN,
    AD_SINH,
    AD_SQUARE,
    AD_TAN,
    AD_TANH,
    AD_TRUNC
} ad_function;

/* An array, or a literal if scalar.dtype is set. */
typedef struct ad_operand {
    const ad_array *array;
    ad_scalar scalar;
} ad_operand;

/* Any function of arrays and literals, with at least one array. The rest are short forms of it. */
AD_API ad_array *ad_apply(ad_function function, int count, const ad_operand *operands);
AD_API ad_array *ad_unary(ad_function function, const ad_array *x);
AD_API ad_array *ad_binary(ad_function function, const ad_array *a, const ad_array *b);
AD_API ad_array *ad_binary_scalar(ad_function function, const ad_array *a, ad_scalar b);
AD_API ad_array *ad_where(const ad_array *condition, const ad_array *a, const ad_array *b);
AD_API ad_array *ad_clip(const ad_array *x, ad_scalar low, ad_scalar high);

/* An expression is a list of at most 256 terms, each made from earlier ones; the last is its
 * value. It belongs to no client, and to one thread at a time. Building never fails visibly: the
 * call that uses the expression reports any mistake in it. */
typedef struct ad_expr ad_expr;
typedef int ad_term;

AD_API ad_expr *ad_expr_new(void);
AD_API void ad_expr_free(ad_expr *expr); /* accepts NULL */

/* For ad_map(): the element of array `operand`. */
AD_API ad_term ad_expr_input(ad_expr *expr, int operand);

/* For ad_sort_by(): the two elements being compared, from operand `operand`. */
AD_API ad_term ad_expr_left(ad_expr *expr, int operand);
AD_API ad_term ad_expr_right(ad_expr *expr, int operand);

/* State. New values need no new compile. A captured array is read when the op runs, and must stay
 * unreleased while the expression is in use. At most 16 may be captured. In a map they broadcast
 * like its other arrays; in a comparator they have rank 0. */
AD_API ad_term ad_expr_constant(ad_expr *expr, ad_scalar value);
AD_API ad_term ad_expr_capture(ad_expr *expr, const ad_array *x);

AD_API ad_term ad_expr_cast(ad_expr *expr, ad_term a, ad_dtype dtype);
AD_API ad_term ad_expr_unary(ad_expr *expr, ad_function function, ad_term a);
AD_API ad_term ad_expr_binary(ad_expr *expr, ad_function function, ad_term a, ad_term b);
AD_API ad_term ad_expr_where(ad_expr *expr, ad_term condition, ad_term a, ad_term b);
AD_API ad_term ad_expr_clip(ad_expr *expr, ad_term x, ad_term low, ad_term high);

/* The expression's value for each element of 1 to 16 arrays, in one kernel. */
AD_API ad_array *ad_map(const ad_expr *expr, int count, ad_array *const *arrays);

/* ---- Products. Operands are promoted as in NumPy 2; results are row-major. ----------------- */

typedef enum ad_precision {
    AD_PRECISION_FULL, /* float32 means float32 */
    AD_PRECISION_TF32  /* a GPU may round float32 operands to 10 bits of mantissa */
} ad_precision;

/* NumPy's matmul: leading axes broadcast, and a rank-1 operand is a vector. Any dtype. */
AD_API ad_array *ad_matmul(const ad_array *a, const ad_array *b);
AD_API ad_array *ad_matmul_with(const ad_array *a, const ad_array *b, ad_precision precision);

/* Zeros select the defaults. Arrays have one entry for each spatial axis. */
typedef struct ad_conv_options {
    int64_t stride[3];   /* default 1 */
    int64_t dilation[3]; /* default 1 */
    int64_t pad_low[3];  /* zeros before the input */
    int64_t pad_high[3]; /* zeros after it */
    int64_t groups;      /* default 1 */
    bool flip;           /* true convolution; otherwise cross-correlation, as in neural networks */
    ad_precision precision;
} ad_conv_options;

/* input (N, C, spatial...) and weight (O, C / groups, kernel...) give (N, O, spatial...), with 1 to
 * 3 spatial axes, in a real floating dtype. `options` may be NULL. bias has shape (O). */
AD_API ad_array *ad_conv(const ad_array *input, const ad_array *weight,
                         const ad_conv_options *options);
AD_API ad_array *ad_conv_bias(const ad_array *input, const ad_array *weight, const ad_array *bias,
                              const ad_conv_options *options);

/* ---- Ordering. One order serves all: NaN is largest, all NaNs tie, -0.0 ties with +0.0, and
 * ties keep their input order in both directions. Results are row-major; indices are int64. --- */

typedef enum ad_direction { AD_ASCENDING, AD_DESCENDING } ad_direction;

AD_API ad_array *ad_sort(const ad_array *x, int axis, ad_direction direction);
AD_API ad_array *ad_argsort(const ad_array *x, int axis, ad_direction direction);

/* The first k of a sort along `axis`, found by selection: AD_DESCENDING gives the largest. Pass
 * NULL for a result that is not wanted. On failure both are set to NULL. */
AD_API ad_status ad_topk(const ad_array *x, int64_t k, int axis, ad_direction direction,
                         ad_array **values, ad_array **indices);

typedef enum ad_nan_policy {
    AD_NAN_PROPAGATE, /* a NaN anywhere along the axis gives NaN */
    AD_NAN_SKIP       /* NaNs are left out; nothing but NaNs gives NaN */
} ad_nan_policy;

/* These remove `axis`. Floats keep their dtype, and integers give float64. The quantile, for q in
 * [0, 1], interpolates linearly between neighbours. An empty axis gives NaN. */
AD_API ad_array *ad_median(const ad_array *x, int axis, ad_nan_policy nans);
AD_API ad_array *ad_quantile(const ad_array *x, double q, int axis, ad_nan_policy nans);

typedef enum ad_side { AD_SIDE_LEFT, AD_SIDE_RIGHT } ad_side;

/* For each of `values`, where it would go in the ascending rank-1 array `sorted`: before its
 * equals (AD_SIDE_LEFT) or after them. */
AD_API ad_array *ad_searchsorted(const ad_array *sorted, const ad_array *values, ad_side side);

/* Sorts up to 16 arrays of one shape together, comparing the first `num_keys` in order. On success
 * sorted[i] is operands[i] rearranged; on failure every sorted[i] is NULL. */
AD_API ad_status ad_sort_together(int count, ad_array *const *operands, int num_keys, int axis,
                                  ad_direction direction, ad_array **sorted);

/* The same with a comparator, which is true when left goes before right; AD_DESCENDING swaps the
 * two. The sort is stable. An inconsistent comparator still gives a permutation of the input. */
AD_API ad_status ad_sort_by(int count, ad_array *const *operands, const ad_expr *less, int axis,
                            ad_direction direction, ad_array **sorted);

/* ---- Reductions, with NumPy's dtypes and values. Float sums are pairwise or better. --------- */

typedef ad_shape ad_axes; /* `rank` counts them, or is -1 for all */
#define AD_AXES(...) AD_SHAPE(__VA_ARGS__)
#ifdef __cplusplus
#define AD_ALL_AXES (ad_axes{-1, {0}})
#else
#define AD_ALL_AXES ((ad_axes){-1, {0}})
#endif

typedef enum ad_reduction {
    AD_SUM,
    AD_PROD,
    AD_MIN, /* these four propagate NaN, and refuse an empty axis */
    AD_MAX,
    AD_ARGMIN, /* the first; over several axes, its row-major position among them */
    AD_ARGMAX,
    AD_MEAN,
    AD_VAR,
    AD_STD,
    AD_ANY,
    AD_ALL,
    AD_COUNT_NONZERO
} ad_reduction;

/* Zeros select the defaults. */
typedef struct ad_reduce_options {
    bool keepdims;        /* reduced axes stay, with length 1 */
    ad_dtype dtype;       /* for sums and products: cast to this first */
    double correction;    /* var and std divide by the count less this */
    bool include_initial; /* a cumulative result starts with 0 or 1, and is one longer */
} ad_reduce_options;

/* `options` may be NULL. */
AD_API ad_array *ad_reduce(ad_reduction reduction, const ad_array *x, ad_axes axes,
                           const ad_reduce_options *options);
AD_API ad_array *ad_cumulative_sum(const ad_array *x, int axis, const ad_reduce_options *options);
AD_API ad_array *ad_cumulative_prod(const ad_array *x, int axis, const ad_reduce_options *options);

/* These take real floats and keep the shape. */
AD_API ad_array *ad_softmax(const ad_array *x, ad_axes axes);
AD_API ad_array *ad_log_softmax(const ad_array *x, ad_axes axes);
AD_API ad_array *ad_layer_norm(const ad_array *x, ad_axes axes,
                               double epsilon); /* (x - mean) / sqrt(var + epsilon) */
AD_API ad_array *ad_l2_normalize(const ad_array *x, ad_axes axes,
                                 double epsilon); /* x / max(norm, epsilon) */

/* ---- Indexing by arrays. All but ad_histogram() wait, because the verdict or the shape depends on
 * the data. Indices have any integer dtype. One outside [-n, n) is AD_INDEX_OUT_OF_RANGE, and then
 * nothing is written. A value, index or mask that overlaps its target is read first. ----------- */

/* NumPy's x[:, ..., indices[0], indices[1], ...], with `count` index arrays for the axes from
 * `axis` on. They broadcast together, and their shape takes the place of those axes. */
AD_API ad_array *ad_gather(const ad_array *x, int axis, int count, ad_array *const *indices);
AD_API ad_array *ad_take(const ad_array *x, const ad_array *indices, int axis); /* with one */
AD_API ad_array *ad_take_along_axis(const ad_array *x, const ad_array *indices, int axis);

/* The same selection = value, or += value; it broadcasts and is cast. With repeated indices the
 * last wins, or all are added, to the same bits on every run. */
AD_API ad_status ad_scatter(ad_array *target, int axis, int count, ad_array *const *indices,
                            const ad_array *value);
AD_API ad_status ad_scatter_add(ad_array *target, int axis, int count, ad_array *const *indices,
                                const ad_array *value);

/* x[:, ..., mask], where the bool mask has the shape of the axes from `axis` on that it covers. */
AD_API ad_array *ad_gather_masked(const ad_array *x, int axis, const ad_array *mask);
AD_API ad_status ad_scatter_masked(ad_array *target, int axis, const ad_array *mask,
                                   const ad_array *value);

/* The indices of the elements that are not zero, in row-major order, as int64 of shape (rank, n).
 */
AD_API ad_array *ad_nonzero(const ad_array *x);

/* The distinct values in ascending order, each NaN by itself; where each first occurs in row-major
 * order; each element's place among them, in the shape of x; and their counts. Pass NULL for a
 * result that is not wanted. */
AD_API ad_status ad_unique(const ad_array *x, ad_array **values, ad_array **indices,
                           ad_array **inverse, ad_array **counts);

/* How often each of 0, 1, ... occurs in rank-1 integers, or the float64 sum of their weights. */
AD_API ad_array *ad_bincount(const ad_array *x, int64_t min_length);
AD_API ad_array *ad_bincount_weighted(const ad_array *x, const ad_array *weights,
                                      int64_t min_length);

/* int64 counts in `bins` equal bins over [low, high], as NumPy's; other values are left out. */
AD_API ad_array *ad_histogram(const ad_array *x, int64_t bins, double low, double high);

/* ---- Joining, padding and patterns, as in NumPy -------------------------------------------- */

/* Any number of arrays. Past 32 they are joined in groups, which copies each element once more for
 * each further factor of 32. */
AD_API ad_array *ad_concat(int count, ad_array *const *arrays, int axis);
AD_API ad_array *ad_stack(int count, ad_array *const *arrays, int axis);

typedef enum ad_pad_mode { AD_PAD_CONSTANT, AD_PAD_EDGE, AD_PAD_REFLECT, AD_PAD_WRAP } ad_pad_mode;

/* `low` and `high` have one length for each axis. `value` is for AD_PAD_CONSTANT. */
AD_API ad_array *ad_pad(const ad_array *x, ad_shape low, ad_shape high, ad_pad_mode mode,
                        ad_scalar value);
AD_API ad_array *ad_roll(const ad_array *x, int64_t shift, int axis);
AD_API ad_array *ad_repeat(const ad_array *x, int64_t times, int axis);

/* `times` holds one integer, or one for each place along `axis`. The call waits. */
AD_API ad_array *ad_repeat_each(const ad_array *x, const ad_array *times, int axis);
AD_API ad_array *ad_tile(const ad_array *x, ad_shape times);

/* Zeros above, or below, diagonal k of the last two axes. */
AD_API ad_array *ad_tril(const ad_array *x, int64_t k);
AD_API ad_array *ad_triu(const ad_array *x, int64_t k);

AD_API ad_array *ad_eye(ad_client *client, ad_dtype dtype, int64_t rows, int64_t columns, int64_t k,
                        ad_placement placement);
AD_API ad_array *ad_linspace(ad_client *client, ad_dtype dtype, ad_scalar start, ad_scalar stop,
                             int64_t count, bool endpoint, ad_placement placement);

/* ---- Random numbers. Element i comes from Philox4x32-10 keyed by `seed`, at counter
 * (position + i), so every back end draws the same bits. Each call advances `position`. -------- */

typedef struct ad_random {
    uint64_t seed, position;
} ad_random;

AD_API ad_array *ad_random_uniform(ad_client *client, ad_random *state, ad_dtype dtype,
                                   ad_shape shape, ad_placement placement); /* in [0, 1) */
AD_API ad_array *ad_random_normal(ad_client *client, ad_random *state, ad_dtype dtype,
                                  ad_shape shape, ad_placement placement);
AD_API ad_array *ad_random_integers(ad_client *client, ad_random *state, ad_dtype dtype,
                                    ad_shape shape, ad_scalar low, ad_scalar high,
                                    ad_placement placement); /* both included */

/* ---- Vision, on (N, C, spatial...) with 1 to 3 spatial axes and PyTorch's values ------------ */

/* Zeros select the defaults. */
typedef struct ad_pool_options {
    int64_t window[3];
    int64_t stride[3];   /* default the window */
    int64_t dilation[3]; /* default 1 */
    int64_t pad_low[3], pad_high[3];
    bool skip_padding; /* an average counts only elements of the input */
} ad_pool_options;

AD_API ad_array *ad_max_pool(const ad_array *x, const ad_pool_options *options);
AD_API ad_array *ad_avg_pool(const ad_array *x, const ad_pool_options *options);

typedef enum ad_resize_mode {
    AD_RESIZE_NEAREST,
    AD_RESIZE_LINEAR,        /* bilinear for two axes; pixels' centres are at half-integers */
    AD_RESIZE_LINEAR_CORNERS /* the same, with the corner pixels' centres kept in place */
} ad_resize_mode;

/* `size` has one length for each spatial axis. There is no antialiasing. The linear modes take real
 * numbers, and round integers to the nearest. */
AD_API ad_array *ad_resize(const ad_array *x, ad_shape size, ad_resize_mode mode);

/* The transpose of ad_conv(): input (N, C, spatial...) and weight (C, O / groups, kernel...) give
 * (N, O, spatial...). Padding is cut from the result, and `extra`, which has one entry for each
 * spatial axis or is NULL, lengthens its end. */
AD_API ad_array *ad_conv_transpose(const ad_array *input, const ad_array *weight,
                                   const ad_conv_options *options, const int64_t *extra);

/* ---- Named arrays. A name is 1 to 255 bytes of printable UTF-8 with no colon. It belongs to the
 * Unix user who published it; ad_open() reaches another user's as "user:name". ---------------- */

typedef enum ad_lifetime {
    AD_DURABLE,  /* on disk before the call returns */
    AD_TRANSIENT /* in memory, until it is removed or the daemon stops */
} ad_lifetime;

/* Makes `name` hold a snapshot of `x`, atomically. Holders of an earlier version keep it. */
AD_API ad_status ad_publish(const char *name, const ad_array *x, ad_lifetime lifetime);

/* The same for up to 2,048 arrays together. Member names are as other names, but may hold colons.
 */
AD_API ad_status ad_publish_group(const char *name, int count, const char *const *members,
                                  ad_array *const *arrays, ad_lifetime lifetime);

/* A read-only, row-major handle to the one copy in memory, in the placement that was published. It
 * and its views survive a restart of the daemon, if that version is still stored. */
AD_API ad_array *ad_open(ad_client *client, const char *name);

/* Opens members of a group, all from one version. On failure every arrays[i] is NULL. */
AD_API ad_status ad_open_group(ad_client *client, const char *name, int count,
                               const char *const *members, ad_array **arrays);

/* Whether the name that `x` was opened from still holds that version. */
AD_API ad_status ad_is_current(const ad_array *x, bool *current);

typedef enum ad_audience { AD_OWNER_ONLY, AD_GROUP, AD_EVERYONE } ad_audience;

/* Replaces who may open and list a name, in this and later versions. `group` is a Unix group id,
 * for AD_GROUP. Handles that are open already stay open. */
AD_API ad_status ad_grant(ad_client *client, const char *name, ad_audience audience,
                          uint32_t group);

/* Handles that are open keep their values. */
AD_API ad_status ad_remove(ad_client *client, const char *name);

typedef struct ad_entry {
    char name[256];
    char member[256]; /* empty for a lone array */
    uint32_t owner;   /* a Unix user id */
    ad_audience audience;
    uint32_t group;
    uint64_t version;
    int64_t published; /* seconds since 1970 */
    ad_lifetime lifetime;
    bool loaded;      /* in memory now */
    bool damaged;     /* its file failed a check; if its header did, `name` is the file's name */
    ad_traits traits; /* unset if the header is damaged */
    /* Handles and tokens, of all clients, on this version; a view is a handle too. For a group, the
     * count of its most held member. */
    uint64_t holders;
} ad_entry;

/* Every array that this user may open, ordered by owner, name and member. free() *entries. */
AD_API ad_status ad_list(ad_client *client, ad_entry **entries, size_t *count);

/* The same for one name, or for all if it is NULL. A name that is not there gives no entries. */
AD_API ad_status ad_list_name(ad_client *client, const char *name, ad_entry **entries,
                              size_t *count);

/* ---- Tokens, for handing a live array to another process ----------------------------------- */

typedef enum ad_access { AD_ACCESS_READ, AD_ACCESS_WRITE } ad_access;

typedef struct ad_token {
    char text[40]; /* a secret: whoever has it can attach */
} ad_token;

/* A token that holds the memory of `x`, even if this process goes, until one ad_attach() uses it or
 * `seconds` pass (0 for 600; at most 86,400). The receiver sees every write made before this call.
 * After that, each side calls ad_sync() before it tells the other to go on. */
AD_API ad_status ad_share(const ad_array *x, ad_access access, int seconds, ad_token *token);

/* The same, but the token also expires `linger` seconds after this connection ends, unless that is
 * 0. So it can wait long in a queue, and yet a program that is killed leaves little behind. */
AD_API ad_status ad_share_with(const ad_array *x, ad_access access, int seconds, int linger,
                               ad_token *token);

AD_API ad_array *ad_attach(ad_client *client, const ad_token *token);

/* ---- Exporting a device array to a process that has a CUDA context of its own -------------- */

typedef struct ad_exported {
    /* For cuMemImportFromShareableHandle() or, if the daemon has no GPU, mmap(). Close it. */
    int descriptor;
    size_t bytes;  /* to map: all of the storage, and zeros after it */
    size_t offset; /* of the array's first element, in bytes */
    bool on_gpu;
    uint8_t gpu_uuid[16]; /* of that GPU, whose number may differ from process to process */
} ad_exported;

/* Gives the array that the descriptor holds: a view of all of `x` or, if `x` is read-only, a
 * row-major copy. Keep it while the mapping is in use. The storage moves once, to an allocation of
 * its own. From then on, this client's calls on it return only when the daemon has finished with
 * it, and the importer must finish its own work on it before making one. */
AD_API ad_array *ad_export(const ad_array *x, ad_exported *exported);

/* ---- Graphs: a pure sequence of up to 4,096 ops on the device, checked once and replayed by one
 * request. An op on a graph's placeholder, or on anything computed from one, is recorded instead of
 * run. Other arrays in such an op are captured with the values that they have then. ------------ */

typedef struct ad_graph ad_graph;

AD_API ad_graph *ad_graph_new(ad_client *client);
AD_API void ad_graph_free(ad_graph *graph); /* accepts NULL; ad_disconnect() frees graphs too */

/* A read-only placeholder for the next input. Release placeholders as any other array. */
AD_API ad_array *ad_graph_input(ad_graph *graph, ad_dtype dtype, ad_shape shape);

/* A read-only placeholder for a captured array, so that ops on it alone are recorded too. */
AD_API ad_array *ad_graph_capture(ad_graph *graph, const ad_array *x);

/* Ends recording. A graph has at most 16 inputs, 16 outputs and 2,047 captured arrays. */
AD_API ad_status ad_graph_finish(ad_graph *graph, int count, ad_array *const *outputs);

/* Whether ad_graph_finish() would make `graph` the same as `finished`: the same ops and constants,
 * on captured arrays that are known not to have changed. If so, replaying `finished` saves checking
 * and recording it again. Errors give false, and are left for ad_graph_finish() to report. */
AD_API bool ad_graph_matches(ad_graph *graph, int count, ad_array *const *outputs,
                             const ad_graph *finished);

AD_API int ad_graph_input_count(const ad_graph *graph);
AD_API int ad_graph_output_count(const ad_graph *graph);

/* Inputs are any views with the placeholders' dtypes and shapes. Outputs are new, row-major arrays;
 * on failure every one is NULL. It is queued like an op. */
AD_API ad_status ad_graph_replay(ad_graph *graph, int input_count, ad_array *const *inputs,
                                 int output_count, ad_array **outputs);

/* A graph is published as a group of its captured arrays and its ops, so workers that open it share
 * one copy of the weights. An opened graph survives a restart of the daemon as an array does. */
AD_API ad_status ad_graph_publish(const char *name, const ad_graph *graph, ad_lifetime lifetime);
AD_API ad_graph *ad_graph_open(ad_client *client, const char *name);

#ifdef __cplusplus
}
#endif

#endif
