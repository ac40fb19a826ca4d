#include "cuda/compiler.h"

#include <assert.h>
#include <inttypes.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "cuda/source_file.h"

#define MAX_DEVICE_SOURCES 64

/* The CPU back end does not fuse a * b + c either. */
#define ROUNDING_OPTION "--fmad=false"

char *compiler_source(const kernel_spec *spec, size_t params_bytes, int architecture) {
    uint64_t files_hash = 0;
    for (const source_file *file = device_sources; file->name; file++)
        files_hash = XXH3_64bits_withSeed(file->text, strlen(file->text), files_hash);
    int major = 0, minor = 0;
    nvrtcVersion(&major, &minor);

    char *text = NULL;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);
    if (!out) return NULL;
    fprintf(out, "// NVRTC %d.%d, sm_%d, " ROUNDING_OPTION ", files %016" PRIx64 "\n", major, minor,
            architecture, files_hash);
    fprintf(out, "#define ENTRY_%s\n#define PARAMS_BYTES %zu\n", spec->entry, params_bytes);
    fputs("#include \"common.cuh\"\n", out);
    if (spec->prelude) fputs(spec->prelude, out);
    if (spec->write_prelude) spec->write_prelude(out, spec->recipe);
    fprintf(out, "\n#include \"%s\"\n", spec->file);

    const bool failed = ferror(out);
    if (fclose(out) == 0 && !failed) return text;
    free(text);
    return NULL;
}

static nvrtcResult create_program(const char *source, nvrtcProgram *program) {
    const char *names[MAX_DEVICE_SOURCES], *texts[MAX_DEVICE_SOURCES];
    int count = 0;
    for (; device_sources[count].name; count++) {
        assert(count < MAX_DEVICE_SOURCES);
        names[count] = device_sources[count].name;
        texts[count] = device_sources[count].text;
    }
    return nvrtcCreateProgram(program, source, "kernel.cu", count, texts, names);
}

static int is_cancelled(void *cancelled, void *reserved) {
    (void)reserved;
    return atomic_load((const atomic_bool *)cancelled);
}

static nvrtcResult compile(const compile_request *request, nvrtcProgram program, blob *cubin) {
    char target[32];
    snprintf(target, sizeof target, "--gpu-architecture=sm_%d", request->architecture);
    const char *const options[] = {target, ROUNDING_OPTION, "--ptxas-options=--verbose"};

    nvrtcResult result = NVRTC_SUCCESS;
    if (request->cancelled)
        result = nvrtcSetFlowCallback(program, is_cancelled, (void *)request->cancelled);
    if (result == NVRTC_SUCCESS)
        result = nvrtcCompileProgram(program, request->report ? 3 : 2, options);
    if (result == NVRTC_SUCCESS) result = nvrtcGetCUBINSize(program, &cubin->bytes);
    if (result != NVRTC_SUCCESS) return result;

    cubin->data = malloc(cubin->bytes);
    if (!cubin->data) return NVRTC_ERROR_OUT_OF_MEMORY;
    result = nvrtcGetCUBIN(program, cubin->data);
    if (result != NVRTC_SUCCESS) free(cubin->data);
    return result;
}

static char *log_of(nvrtcProgram program) {
    size_t bytes;
    if (!program || nvrtcGetProgramLogSize(program, &bytes) != NVRTC_SUCCESS) return NULL;
    char *log = calloc(bytes + 1, 1);
    if (log) nvrtcGetProgramLog(program, log);
    return log;
}

static ad_status compile_status(nvrtcResult result, const char *log, ad_error *err) {
    switch (result) {
    case NVRTC_SUCCESS: return AD_OK;
    case NVRTC_ERROR_CANCELLED: return fail(err, AD_CANCELLED, "the compile was cancelled.");
    case NVRTC_ERROR_OUT_OF_MEMORY:
        return fail(err, AD_OUT_OF_MEMORY, "the daemon has no memory to compile a kernel.");
    case NVRTC_ERROR_BUILTIN_OPERATION_FAILURE:
        return fail_hint(err, AD_MISSING_LIBRARY, "Install it beside libnvrtc and restart arrayd.",
                         "NVRTC could not load libnvrtc-builtins.");
    default: break;
    }
    const char *cause = strstr(log, "error");
    if (!cause) cause = nvrtcGetErrorString(result);
    return fail(err, AD_INTERNAL_ERROR, "a kernel did not compile: %.*s.",
                (int)strcspn(cause, "\n"), cause);
}

ad_status compiler_run(const compile_request *request, blob *cubin, ad_error *err) {
    nvrtcProgram program = NULL;
    nvrtcResult result = create_program(request->source, &program);
    if (result == NVRTC_SUCCESS) result = compile(request, program, cubin);

    char *log = log_of(program);
    const ad_status status = compile_status(result, log ? log : "", err);
    if (log && request->report) fputs(log, request->report);
    if (log && status == AD_INTERNAL_ERROR) fputs(log, stderr); /* our bug: all of it is needed */
    free(log);
    if (program) nvrtcDestroyProgram(&program);
    return status;
}
