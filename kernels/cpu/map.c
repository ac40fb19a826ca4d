/* map: the index space is cut into boxes that are compact in the output and in the inputs alike.
 * A copy moves each box directly. Any other expression gathers the inputs that are not contiguous
 * within the box, evaluates them, and scatters the result. */
#include <assert.h>

#include "common/constant.h"
#include "cpu/cpu.h"
#include "cpu/evaluate.h"
#include "cpu/move.h"

#define TASK_BYTES (1 << 20) /* enough work to be worth waking a thread */
#define BOX_BYTES (64 << 10) /* of each operand */
#define RUN_BYTES 512        /* memory is read and written in runs at least this long */

typedef struct map_job {
    const map_plan *plan;
    int64_t box[AD_MAX_RANK], grid[AD_MAX_RANK]; /* a box's lengths; boxes along each axis */
    int64_t box_count, boxes_per_task;

    const map_operand *source; /* of a copy; NULL if the rest is in use */
    evaluator *evaluator;
    char *buffers; /* for each worker, one for each input and one for the output */
    size_t buffer_bytes;
} map_job;

/* One box, which may be cut short by the ends of the axes. */
typedef struct box {
    int rank;
    int64_t size;
    int64_t first[AD_MAX_RANK], dim[AD_MAX_RANK];
    int64_t dense[AD_MAX_RANK]; /* the strides of a buffer that holds it */
} box;

static int64_t product(int rank, const int64_t *dim) {
    int64_t size = 1;
    for (int axis = 0; axis < rank; axis++)
        size *= dim[axis];
    return size;
}

/* Lengthens the box along the operand's axes, densest first, until `run` of its elements are
 * neighbours or the box holds `limit`. */
static void grow_box(map_job *job, const int64_t *stride, int64_t run, int64_t limit) {
    const map_plan *plan = job->plan;
    int64_t left[AD_MAX_RANK];
    for (int axis = 0; axis < plan->rank; axis++)
        left[axis] = stride[axis] ? plan->dim[axis] : 1;
    while (run > 1) {
        const int axis = densest_axis(plan->rank, left, stride);
        if (left[axis] == 1) return;
        const int64_t room = limit / (product(plan->rank, job->box) / job->box[axis]);
        job->box[axis] = max64(job->box[axis], min64(left[axis], min64(run, room)));
        if (job->box[axis] < left[axis]) return;
        run = divide_up(run, left[axis]);
        left[axis] = 1;
    }
}

static void choose_boxes(map_job *job, const map_operand *in, int input_count, int64_t widest) {
    const map_plan *plan = job->plan;
    const int last = plan->rank - 1;
    const int64_t task_size = TASK_BYTES / widest / divide_up(plan->expr->count, 4);
    const int64_t run = RUN_BYTES / max64(widest, 2);
    int64_t limit = BOX_BYTES / widest;

    for (int axis = 0; axis <= last; axis++)
        job->box[axis] = 1;
    grow_box(job, plan->out.stride, run, limit);
    bool by_rows = plan->dim[last] >= run, has_column = false;
    for (int i = 0; i < input_count; i++) {
        if (!in[i].data || densest_axis(plan->rank, plan->dim, in[i].stride) == last) continue;
        /* One value for each long row is too little memory to shape the box by. */
        if (in[i].stride[last] == 0 && plan->dim[last] >= run) {
            has_column = true;
            continue;
        }
        grow_box(job, in[i].stride, run, limit);
        by_rows = false;
    }
    /* Long rows need no cache: a copy streams them, and an expression reads them where they are. */
    if (by_rows) limit = job->source ? task_size : limit / 4;
    if (by_rows && !job->source && !has_column) limit = min64(limit, plan->dim[last]);
    grow_box(job, plan->out.stride, limit, limit);

    for (int axis = 0; axis <= last; axis++)
        job->grid[axis] = divide_up(plan->dim[axis], job->box[axis]);
    job->box_count = product(plan->rank, job->grid);
    job->boxes_per_task = divide_up(task_size, product(plan->rank, job->box));
}

static void locate_box(const map_job *job, int64_t number, box *b) {
    assert(job->plan->rank >= 1);
    b->rank = job->plan->rank;
    b->size = 1;
    for (int axis = b->rank - 1; axis >= 0; axis--) {
        b->first[axis] = number % job->grid[axis] * job->box[axis];
        number /= job->grid[axis];
        b->dim[axis] = min64(job->box[axis], job->plan->dim[axis] - b->first[axis]);
        b->dense[axis] = b->size;
        b->size *= b->dim[axis];
    }
}

static int64_t offset_of(const box *b, const map_operand *operand) {
    int64_t offset = 0;
    for (int axis = 0; axis < b->rank; axis++)
        offset += b->first[axis] * operand->stride[axis];
    return offset;
}

static char *start_of(const box *b, const map_operand *operand) {
    return (char *)operand->data + offset_of(b, operand) * (int64_t)ad_dtype_size(operand->dtype);
}

static bool is_contiguous(const box *b, const map_operand *operand) {
    for (int axis = 0; axis < b->rank; axis++)
        if (b->dim[axis] > 1 && operand->stride[axis] != b->dense[axis]) return false;
    return true;
}

/* Each axis repeats what the later ones have written, with its stride added. */
VECTORISED static void count_into(int64_t *values, const box *b, const map_operand *counter) {
    const int last = b->rank - 1;
    const int64_t first = counter->origin + offset_of(b, counter);
    const int64_t length = b->dim[last], step = counter->stride[last];
    for (int64_t i = 0; i < length; i++)
        values[i] = first + i * step;
    for (int axis = last - 1; axis >= 0; axis--) {
        const int64_t inner = b->dense[axis], end = inner * b->dim[axis];
        for (int64_t i = inner; i < end; i++)
            values[i] = values[i - inner] + counter->stride[axis];
    }
}

static const char *gather(const box *b, const map_operand *in, void *buffer) {
    if (!in->data)
        count_into(buffer, b, in);
    else if (is_contiguous(b, in))
        return start_of(b, in);
    else
        move_box(ad_dtype_size(in->dtype), b->rank, b->dim, buffer, b->dense, start_of(b, in),
                 in->stride);
    return buffer;
}

static void evaluate_box(const map_job *job, const box *b, int worker) {
    const map_plan *plan = job->plan;
    char *buffer = job->buffers + job->buffer_bytes * (size_t)(plan->input_count + 1) * worker;
    const char *in[EXPR_MAX_INPUTS];
    size_t in_size[EXPR_MAX_INPUTS];
    for (int i = 0; i < plan->input_count; i++, buffer += job->buffer_bytes) {
        in[i] = gather(b, &plan->in[i], buffer);
        in_size[i] = ad_dtype_size(plan->in[i].dtype);
    }

    const size_t out_size = ad_dtype_size(plan->out.dtype);
    char *target = start_of(b, &plan->out), *out = is_contiguous(b, &plan->out) ? target : buffer;
    for (int64_t at = 0; at < b->size; at += BLOCK_LENGTH) {
        const void *blocks[EXPR_MAX_INPUTS];
        for (int i = 0; i < plan->input_count; i++)
            blocks[i] = in[i] + at * in_size[i];
        evaluator_run(job->evaluator, worker, blocks, min64(BLOCK_LENGTH, b->size - at),
                      out + at * out_size);
    }
    if (out != target) move_box(out_size, b->rank, b->dim, target, plan->out.stride, out, b->dense);
}

static void map_task(void *context, int64_t index, int worker) {
    const map_job *job = context;
    const map_operand *out = &job->plan->out;
    const int64_t end = min64((index + 1) * job->boxes_per_task, job->box_count);
    for (int64_t number = index * job->boxes_per_task; number < end; number++) {
        box b;
        locate_box(job, number, &b);
        if (job->source)
            move_box(ad_dtype_size(out->dtype), b.rank, b.dim, start_of(&b, out), out->stride,
                     start_of(&b, job->source), job->source->stride);
        else
            evaluate_box(job, &b, worker);
    }
}

static ad_status copy(stream *s, const map_plan *plan, const map_operand *source, ad_error *err) {
    if (source->data == plan->out.data) return AD_OK;
    map_job job = {.plan = plan, .source = source};
    choose_boxes(&job, source, 1, (int64_t)ad_dtype_size(source->dtype));
    return cpu_run(s, divide_up(job.box_count, job.boxes_per_task), map_task, &job, err);
}

static ad_status evaluate(stream *s, const map_plan *plan, ad_error *err) {
    int64_t widest = (int64_t)ad_dtype_size(plan->out.dtype);
    for (int i = 0; i < plan->input_count; i++)
        widest = max64(widest, (int64_t)ad_dtype_size(plan->in[i].dtype));
    map_job job = {.plan = plan};
    choose_boxes(&job, plan->in, plan->input_count, widest);

    const int64_t tasks = divide_up(job.box_count, job.boxes_per_task);
    const int workers = cpu_width(s, tasks);
    job.buffer_bytes = (size_t)round_up(product(plan->rank, job.box) * widest, CACHE_LINE);
    const size_t bytes = job.buffer_bytes * (size_t)(plan->input_count + 1) * (size_t)workers;
    void *buffers = NULL;
    ad_status status = cpu_alloc(s, bytes, &buffers, err);
    job.buffers = buffers;
    if (status == AD_OK) status = evaluator_create(plan->expr, workers, &job.evaluator, err);
    if (status == AD_OK) status = cpu_run(s, tasks, map_task, &job, err);
    evaluator_destroy(job.evaluator);
    cpu_release(s, buffers, bytes);
    return status;
}

ad_status cpu_map(stream *s, const map_plan *plan, ad_error *err) {
    const instruction *value = &plan->expr->code[plan->expr->count - 1];
    if (value->kind == INSTRUCTION_INPUT && plan->in[value->arg[0]].data)
        return copy(s, plan, &plan->in[value->arg[0]], err);
    if (value->kind == INSTRUCTION_CONSTANT) {
        element constant = constant_value(&plan->expr->constants[value->arg[0]], value->dtype);
        return copy(s, plan, &(map_operand){.data = &constant, .dtype = value->dtype}, err);
    }
    return evaluate(s, plan, err);
}
