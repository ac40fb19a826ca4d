/* The generator against its published answers, and the transforms against the C library. */
#include "common/random.h"
#include "test.h"

TEST(philox_gives_the_known_answers_of_random123) {
    static const struct {
        u64 key;
        philox_block counter, answer;
    } cases[] = {
        {0, {0, 0, 0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {~0ULL, {~0U, ~0U, ~0U, ~0U}, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {0x299f31d0a4093822,
         {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const philox_block got = philox(cases[i].key, cases[i].counter);
        ck_assert_mem_eq(&got, &cases[i].answer, sizeof got);
    }
}

TEST(an_integer_is_the_whole_part_of_the_block_times_the_count) {
    typedef unsigned __int128 u128;
    rng r = {1};
    for (u64 i = 0; i < 20000; i++) {
        const u64 most = i % 65 == 64 ? ~0ULL : rng_bits(&r) >> i % 65;
        const philox_block x = draw_block(7, i);
        const u128 count = (u128)most + 1;
        const u128 scaled = join_words(x.w0, x.w1) * count + (join_words(x.w2, x.w3) * count >> 64);
        if (draw_integer_u64(7, i, most) != scaled >> 64)
            ck_abort_msg("draw %llu of %llu", i, most);
    }
}

static void assert_near(double got, double expected, double tolerance) {
    if (!(fabs(got - expected) <= tolerance * fabs(expected)))
        ck_abort_msg("%a is not %a", got, expected);
}

TEST(the_series_reach_their_precision_over_their_whole_range) {
    for (int i = 0; i <= 6300; i++) {
        const double u = exp2(-i / 100.0), angle = M_PI * (i / 6300.0 - 0.5);
        assert_near(log_by_series_f64(u), log(u), 0x1p-50);
        assert_near(log_by_series_f32((f32)u), log((double)(f32)u), 0x1p-21);
        assert_near(sin_by_series_f64(angle), sin(angle), 0x1p-50);
        assert_near(sin_by_series_f32((f32)angle), sin(angle), 0x1p-21);
    }
}

TEST(the_extreme_blocks_stay_where_the_logarithm_is_finite_and_not_positive) {
    ck_assert(with_fraction_f32(0, 0) == 0x1p-32F && with_fraction_f64(0, 0) == 0x1p-32);
    ck_assert(with_fraction_f32(0x7fffffff, ~0U) <= 0x1p31F);
    ck_assert(with_fraction_f64(0x7fffffff, ~0U) <= 0x1p31);
}
