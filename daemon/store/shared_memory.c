#include "store/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

size_t shared_memory_size(size_t bytes) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return bytes == 0 ? page : (bytes + page - 1) / page * page;
}

ad_status shared_memory_create(const char *label, size_t bytes, shared_memory *out, ad_error *err) {
    bytes = shared_memory_size(bytes);
    const int descriptor = memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *data = MAP_FAILED;
    /* The seals keep a client from shrinking it under the daemon. The mode keeps one that holds a
     * read-only descriptor from reopening it for writing through /proc. */
    if (descriptor >= 0 && ftruncate(descriptor, (off_t)bytes) == 0 &&
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
        fchmod(descriptor, S_IRUSR) == 0)
        data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) {
        const int cause = errno;
        if (descriptor >= 0) close(descriptor);
        return fail(err, AD_OUT_OF_MEMORY, "the system refused %s of shared memory: %s.",
                    bytes_text(bytes).text, errno_text(cause).text);
    }
    *out = (shared_memory){data, bytes, descriptor};
    return AD_OK;
}

ad_status shared_memory_export(const shared_memory *memory, bool writable, int *descriptor,
                               ad_error *err) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", memory->descriptor);
    *descriptor =
        writable ? fcntl(memory->descriptor, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (*descriptor >= 0) return AD_OK;
    return fail(err, AD_OUT_OF_MEMORY, "the daemon could not open a descriptor: %s.",
                errno_text(errno).text);
}

void shared_memory_close(shared_memory *memory, bool reclaim) {
    if (!memory->data) return;
    if (reclaim) madvise(memory->data, memory->bytes, MADV_REMOVE);
    munmap(memory->data, memory->bytes);
    close(memory->descriptor);
    memory->data = NULL;
}
