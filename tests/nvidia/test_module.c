/* The module as it is shipped. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "dry_run.h"

TEST(the_module_loads_and_says_why_it_has_no_gpu) {
    setenv("CUDA_VISIBLE_DEVICES", "", true); /* the same promise on a machine that has one */
    void *module = dlopen(MODULE_PATH, RTLD_NOW);
    ck_assert_msg(module, "%s", dlerror());
    ck_assert_ptr_null(dlsym(module, "kernel_launch"));
    backend_open_fn *open_backend = (backend_open_fn *)dlsym(module, "arrayd_module_open");
    ck_assert(open_backend != NULL);

    backend *b = NULL;
    ad_error err;
    const ad_status status = open_backend(&(backend_config){.cache_dir = "/nonexistent"}, &b, &err);
    ck_assert_ptr_null(b);
    int driver = 0;
    cudaDriverGetVersion(&driver);
    ck_assert_int_eq(status, driver < CUDART_VERSION ? AD_MISSING_LIBRARY : AD_INVALID_ARGUMENT);
    ck_assert_msg(strstr(err.message, driver ? "driver" : "libcuda.so.1"), "%s", err.message);
    ck_assert_str_ne(err.hint, "");
}

TEST(a_kernel_whose_parameters_outgrow_the_hosts_does_not_compile) {
    const kernel_spec spec = {
        "common.cuh", "probe",
        "struct pair { u32 *a, *b; };\n"
        "KERNEL(probe, 32, pair) { SHARED(u32, s, 32); DYNAMIC_SHARED(u32, d);"
        "UNROLL for (int i = 0; i < 2; i++) p.a[i] = s[i] + d[i]; }"};
    ad_error err;
    const launch_shape shape = {1, 32};
    ck_assert_msg(kernel_launch(dry_run_stream(1), &spec, shape, NULL, 16, &err) == AD_OK, "%s",
                  err.message);
    ck_assert_int_eq(kernel_launch(dry_run_stream(1), &spec, shape, NULL, 8, &err),
                     AD_INTERNAL_ERROR);
    ck_assert_ptr_nonnull(strstr(err.message, "shorter struct"));
}
