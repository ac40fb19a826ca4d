/* Cases for random numbers, reductions, indexing, joining and vision. */
#include "trial.h"

void random_cases(trial *t) {
    ad_client *c = t->client;
    ad_random state = {.seed = 7};
    const ad_shape shape = AD_SHAPE(1001);
    exact(t, "uniform", ad_random_uniform(c, &state, AD_FLOAT32, shape, t->placement));
    approximate(t, "normal", ad_random_normal(c, &state, AD_FLOAT32, shape, t->placement));
    exact(t, "integers",
          ad_random_integers(c, &state, AD_INT64, shape, ad_int(-3), ad_int(1000), t->placement));
}
