/* The indexing kernels under the real compiler, at sizes that no test could hold. */
#include "cuda/pick.h"
#include "dry_run.h"

static ad_error err;

#define ASSERT_OK(call) ck_assert_msg((call) == AD_OK, "%s: %s", #call, err.message)

static pick_plan rows_of(ad_dtype dtype, int64_t length, int64_t width) {
    return (pick_plan){.rank = width > 1 ? 2 : 1,
                       .dim = {MAX_SCATTER_PICKS, width},
                       .direct = {DRY_RUN_MEMORY, .dtype = dtype, .stride = {width, 1}},
                       .picked = {DRY_RUN_MEMORY, .dtype = dtype, .stride = {0, 1}},
                       .picks = {DRY_RUN_MEMORY, .dtype = AD_INT64, .stride = {1}},
                       .length = length,
                       .step = width};
}

/* The widest elements and keys press hardest on registers. */
TEST_EACH(every_kernel_compiles_without_spills, DRY_RUN_DEVICES) {
    stream *s = dry_run_stream(_i);
    const pick_plan rows = rows_of(AD_COMPLEX128, INT64_C(1) << 32, 255);
    ASSERT_OK(cuda_gather(s, &rows, &err));
    for (scatter_mode mode = SCATTER_LAST; mode <= SCATTER_ADD; mode++)
        ASSERT_OK(cuda_scatter(s, &(scatter_plan){mode, rows}, &err));
    ASSERT_OK(cuda_scatter(s, &(scatter_plan){SCATTER_ADD, rows_of(AD_UINT32, 9, 1)}, &err));
    ASSERT_OK(cuda_scatter(s, &(scatter_plan){SCATTER_ADD, rows_of(AD_UINT64, 9, 1)}, &err));

    compact_plan marks = {.length = MAX_ELEMENTS, .dtype = AD_INT64};
    ASSERT_OK(cuda_count_flags(s, &marks, &err));
    ASSERT_OK(cuda_compact(s, &marks, &err));
    marks.whole = DRY_RUN_MEMORY;
    marks.dtype = AD_COMPLEX128;
    ASSERT_OK(cuda_compact(s, &marks, &err));
    ASSERT_OK(cuda_expand(s, &marks, &err));
    ck_assert_int_eq(dry_run_kernel_count(), 12);
}
