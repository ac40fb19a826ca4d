/* NVRTC by way of the C compiler. A kernel becomes a shared library in the build tree, named by the
 * hash of all that went into it, so that every test and every later run finds it there. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <nvrtc.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "cuda/source_file.h"
#include "sim.h"

extern const source_file sim_headers[];

#define FLAGS                                                                                   \
    "-std=gnu11", "-O1", "-fPIC", "-pipe", "-ffp-contract=off", "-fno-math-errno",              \
        "-fno-strict-aliasing", "-Werror=implicit-function-declaration", "-Werror=return-type", \
        "-Werror=incompatible-pointer-types", "-Werror=int-conversion", "-Werror=vla", SIM_CHECKS

struct _nvrtcProgram {
    char directory[PATH_MAX]; /* holds one set of headers, and the kernels built with them */
    char name[32];
    char image[PATH_MAX];
    char log[4096];
    int (*cancelled)(void *, void *);
    void *payload;
};

static atomic_int compiles;

int sim_compile_count(void) {
    return compiles;
}

static uint64_t hash_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

typedef struct path {
    char text[PATH_MAX];
} path;

static path path_of(nvrtcProgram program, const char *name, const char *suffix) {
    path p;
    snprintf(p.text, sizeof p.text, "%s/%s%s", program->directory, name, suffix);
    return p;
}

/* Keeps other threads and processes off `name` until the descriptor is closed. */
static int lock_name(nvrtcProgram program, const char *name) {
    const int fd = open(path_of(program, name, ".log").text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0) flock(fd, LOCK_EX);
    return fd;
}

/* The file appears whole or not at all. The caller holds a lock that covers it. */
static bool write_once(nvrtcProgram program, const char *name, const char *suffix,
                       const char *text) {
    const path final = path_of(program, name, suffix), partial = path_of(program, name, ".partial");
    if (access(final.text, F_OK) == 0) return true;
    FILE *file = fopen(partial.text, "we");
    if (!file) return false;
    fputs(text, file);
    return fclose(file) == 0 && rename(partial.text, final.text) == 0;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name,
                               int numHeaders, const char *const *headers,
                               const char *const *includeNames) {
    (void)name;
    static const char *const command[] = {SIM_COMPILER, FLAGS};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof command / sizeof *command; i++)
        hash = hash_text(command[i], hash);
    for (int i = 0; i < numHeaders; i++)
        hash = hash_text(headers[i], hash_text(includeNames[i], hash));
    for (const source_file *file = sim_headers; file->name; file++)
        hash = hash_text(file->text, hash);

    nvrtcProgram program = *prog = calloc(1, sizeof *program);
    if (!program) return NVRTC_ERROR_OUT_OF_MEMORY;
    snprintf(program->directory, PATH_MAX, SIM_CACHE "/%016" PRIx64, hash);
    snprintf(program->name, sizeof program->name, "%016" PRIx64, hash_text(src, 0));
    mkdir(SIM_CACHE, 0777);
    mkdir(program->directory, 0777);
    mkdir(path_of(program, "common", "").text, 0777);

    const int lock = lock_name(program, "sources");
    if (lock < 0) return NVRTC_ERROR_PROGRAM_CREATION_FAILURE;
    bool written = write_once(program, program->name, ".c", src);
    for (int i = 0; i < numHeaders; i++)
        written &= write_once(program, includeNames[i], "", headers[i]);
    for (const source_file *file = sim_headers; file->name; file++)
        written &= write_once(program, file->name, "", file->text);
    close(lock);
    return written ? NVRTC_SUCCESS : NVRTC_ERROR_PROGRAM_CREATION_FAILURE;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *prog) {
    free(*prog);
    *prog = NULL;
    return NVRTC_SUCCESS;
}

/* It links nothing: libm and the sanitizers are in the process already. */
static bool run_compiler(nvrtcProgram program, const char *output, int log) {
    const path source = path_of(program, program->name, ".c");
    const path device = path_of(program, "sim_device.h", "");
    const char *const command[] = {SIM_COMPILER,       FLAGS,      "-shared",   "-nostdlib", "-I",
                                   program->directory, "-include", device.text, "-o",        output,
                                   source.text,        NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    pid_t child;
    int status = -1;
    if (posix_spawn(&child, SIM_COMPILER, &actions, NULL, (char *const *)command, environ) == 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

static bool has_option(int count, const char *const *options, const char *wanted) {
    for (int i = 0; i < count; i++)
        if (strcmp(options[i], wanted) == 0) return true;
    return false;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options) {
    char target[32];
    snprintf(target, sizeof target, "--gpu-architecture=sm_%d", sim_architecture());
    if (!has_option(numOptions, options, target) ||
        !has_option(numOptions, options, "--fmad=false"))
        return NVRTC_ERROR_INVALID_OPTION;
    if (prog->cancelled && prog->cancelled(prog->payload, NULL)) return NVRTC_ERROR_CANCELLED;
    compiles++;

    const path library = path_of(prog, prog->name, ".so");
    const path partial = path_of(prog, prog->name, ".so.partial");
    const int log = lock_name(prog, prog->name);
    if (log < 0) return NVRTC_ERROR_INTERNAL_ERROR;
    const bool built = access(library.text, F_OK) == 0 || (run_compiler(prog, partial.text, log) &&
                                                           rename(partial.text, library.text) == 0);
    if (!built && pread(log, prog->log, sizeof prog->log - 1, 0) <= 0)
        strcpy(prog->log, "error: " SIM_COMPILER " did not run\n");
    close(log);
    snprintf(prog->image, sizeof prog->image, SIM_IMAGE_MAGIC "%s", library.text);
    return built ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcSetFlowCallback(nvrtcProgram prog, int (*callback)(void *, void *),
                                 void *payload) {
    prog->cancelled = callback;
    prog->payload = payload;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet) {
    *cubinSizeRet = strlen(prog->image) + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin) {
    memcpy(cubin, prog->image, strlen(prog->image) + 1);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet) {
    *logSizeRet = strlen(prog->log) + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log) {
    memcpy(log, prog->log, strlen(prog->log) + 1);
    return NVRTC_SUCCESS;
}

/* 0.0 keeps these images apart from real ones, should both meet in one cache directory. */
nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = *minor = 0;
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
    return result == NVRTC_ERROR_INVALID_OPTION ? "invalid option" : "simulated NVRTC error";
}
