/* out[i] = evaluate(in0[i], in1[i], ...). One kernel serves an expression at every shape and
 * layout. Needs:     from the prelude: evaluate(); OUT, its type; INPUTS(X), which gives X(index,
 * type, MEMORY or COUNTER) for each input; INPUT_COUNT; CONSTANT_SLOTS; LANES, the elements of the
 * widest operand in 16 bytes; ITEMS, a thread's share. Fewer than 2^31 items. Mapping: neighbouring
 * threads take neighbouring items, and each loads all of its items before it stores any. That keeps
 * loads in flight, and lets an input be the output. Reference: the CPU back end's map. */
#include "map_params.h"

typedef struct map_params {
    map_header header;
    map_access out, in[MAX(INPUT_COUNT, 1)];
    constant_slot constants[CONSTANT_SLOTS];
} map_params;

#define DEFINE_PACK(name, T)                         \
    typedef struct ALIGNED(LANES * sizeof(T)) name { \
        T lane[LANES];                               \
    } name;

#define LOAD_MEMORY(T, address) (*(const T *)(address))
#define LOAD_COUNTER(T, address) ((T)(address))
#define IS_MEMORY true
#define IS_COUNTER false

/* Where an item is in each operand. The output comes last. */
typedef struct place {
    u64 address[INPUT_COUNT + 1];
} place;

#define DEFINE_INPUT(i, T, source)                                                        \
    DEFINE_PACK(pack##i, T)                                                               \
    DEVICE void load##i(const map_access *in, const place *at, int lanes, pack##i *out) { \
        if (IS_##source && lanes > 1 && in->whole_packs) {                                \
            UNROLL for (int k = 0; k < ITEMS; k++) {                                      \
                out[k] = *(const pack##i *)at[k].address[i];                              \
            }                                                                             \
            return;                                                                       \
        }                                                                                 \
        UNROLL for (int k = 0; k < ITEMS; k++) {                                          \
            UNROLL for (int lane = 0; lane < lanes; lane++) {                             \
                out[k].lane[lane] = LOAD_##source(T, at[k].address[i] + lane * in->step); \
            }                                                                             \
        }                                                                                 \
    }

DEFINE_PACK(out_pack, OUT)
INPUTS(DEFINE_INPUT)

DEVICE void advance(const map_params *p, place *at, u32 axis, u32 index) {
    UNROLL for (int i = 0; i < INPUT_COUNT; i++) {
        at->address[i] += index * p->in[i].stride[axis];
    }
    at->address[INPUT_COUNT] += index * p->out.stride[axis];
}

DEVICE void locate(const map_params *p, u32 first, place *at) {
    u32 rest[ITEMS];
    UNROLL for (int k = 0; k < ITEMS; k++) {
        rest[k] = MIN(first + k * MAP_THREADS, p->header.items - 1);
        UNROLL for (int i = 0; i < INPUT_COUNT; i++) {
            at[k].address[i] = p->in[i].address;
        }
        at[k].address[INPUT_COUNT] = p->out.address;
    }
    const u32 outermost = p->header.rank - 1;
    NO_UNROLL for (u32 axis = 0; axis < outermost; axis++) {
        UNROLL for (int k = 0; k < ITEMS; k++) {
            advance(p, &at[k], axis, take_digit(&rest[k], p->header.length[axis]));
        }
    }
    UNROLL for (int k = 0; k < ITEMS; k++) {
        advance(p, &at[k], outermost, rest[k]);
    }
}

#define LOAD_INPUT(i, T, source) \
    pack##i in##i[ITEMS];        \
    load##i(&p->in[i], at, lanes, in##i);
#define PASS_INPUT(i, T, source) in##i[k].lane[lane],

/* An item past the end loads the last one again, so that no branch parts the loads. */
DEVICE void run_items(const map_params *p, u32 first, const place *at, int lanes) {
    INPUTS(LOAD_INPUT)
    UNROLL for (int k = 0; k < ITEMS; k++) {
        out_pack result;
        UNROLL for (int lane = 0; lane < lanes; lane++) {
            result.lane[lane] = evaluate(INPUTS(PASS_INPUT) p->constants);
        }
        if (first + k * MAP_THREADS >= p->header.items) continue;
        if (lanes > 1)
            *(out_pack *)at[k].address[INPUT_COUNT] = result;
        else
            *(OUT *)at[k].address[INPUT_COUNT] = result.lane[0];
    }
}

/* With registers unrationed, an expression of many inputs does not spill. */
KERNEL_RESIDENT(map, MAP_THREADS, 1, map_params) {
    const u32 first = blockIdx.x * (MAP_THREADS * ITEMS) + threadIdx.x;
    if (first >= p.header.items) return;
    place at[ITEMS];
    locate(&p, first, at);
    if (LANES > 1 && p.header.packs)
        run_items(&p, first, at, LANES);
    else
        run_items(&p, first, at, 1);
}
