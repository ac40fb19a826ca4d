/* The public face of random numbers. */
#include "client.h"

/* A call that fails leaves the state as it was. */
static ad_array *draw(ad_client *client, op_code code, ad_random *state, random_params params) {
    if (!state) return report_null(op_lookup(code)->name), NULL;
    params.state = *state;
    ad_array *x = submit_one(client, code, &(op_params){.random = params}, 0, NULL);
    if (x) state->position += (uint64_t)ad_size_of(x);
    return x;
}

ad_array *ad_random_uniform(ad_client *client, ad_random *state, ad_dtype dtype, ad_shape shape,
                            ad_placement placement) {
    return draw(client, OP_RANDOM_UNIFORM, state, (random_params){dtype, placement, shape});
}

ad_array *ad_random_normal(ad_client *client, ad_random *state, ad_dtype dtype, ad_shape shape,
                           ad_placement placement) {
    return draw(client, OP_RANDOM_NORMAL, state, (random_params){dtype, placement, shape});
}

ad_array *ad_random_integers(ad_client *client, ad_random *state, ad_dtype dtype, ad_shape shape,
                             ad_scalar low, ad_scalar high, ad_placement placement) {
    return draw(client, OP_RANDOM_INTEGERS, state,
                (random_params){dtype, placement, shape, low, high});
}
