#include "array_file.h"

#include "progress.h"
#include "report.h"

#include <byteswap.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The one buffer that all data passes through. Every element size divides its size. */
static union {
    unsigned char bytes[4 << 20];
    uint16_t u16[2 << 20];
    uint32_t u32[1 << 20];
    uint64_t u64[1 << 19];
} chunk;

_Static_assert(sizeof chunk >= NPY_MAX_HEADER_BYTES, "a header must fit in one chunk");

static size_t next_chunk_size(int64_t bytes_left) {
    return bytes_left < (int64_t)sizeof chunk ? (size_t)bytes_left : sizeof chunk;
}

/* Adds to the *size bytes in the chunk until there are `wanted` or the file ends. */
static bool fill_chunk(const input *in, size_t *size, size_t wanted) {
    while (*size < wanted) {
        const ssize_t count = read(in->fd, chunk.bytes + *size, wanted - *size);
        if (count < 0) return report_errno(in->name, "read");
        if (count == 0) break;
        *size += (size_t)count;
        progress_advance(count);
    }
    return true;
}

static void swap_chunk(size_t size, int width) {
    if (width == 2)
        for (size_t i = 0; i < size / 2; i++)
            chunk.u16[i] = bswap_16(chunk.u16[i]);
    else if (width == 4)
        for (size_t i = 0; i < size / 4; i++)
            chunk.u32[i] = bswap_32(chunk.u32[i]);
    else if (width == 8)
        for (size_t i = 0; i < size / 8; i++)
            chunk.u64[i] = bswap_64(chunk.u64[i]);
}

static bool check_data_size(const input *in, int64_t found) {
    const int64_t promised = in->header.data_bytes;
    if (found < promised)
        report(in->name, "is truncated: it has %" PRId64 " of its %" PRId64 " bytes of data", found,
               promised);
    else if (found > promised)
        report(in->name,
               "has trailing data after the array's %" PRId64 " bytes; save one array in each file",
               promised);
    return found == promised;
}

static bool read_header(input *in) {
    size_t size = 0;
    npy_verdict verdict;
    while ((verdict = npy_parse(chunk.bytes, size, &in->header)) == NPY_NEEDS_MORE) {
        const size_t before = size;
        if (!fill_chunk(in, &size, in->header.header_bytes)) return false;
        if (size == before) break;
    }
    if (verdict != NPY_OK) report(in->name, "%s", in->header.problem);
    return verdict == NPY_OK;
}

bool input_open(input *in, const char *path) {
    const bool standard = strcmp(path, "-") == 0;
    in->name = standard ? "standard input" : path;
    in->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat file;
    if (in->fd < 0 || fstat(in->fd, &file) != 0) return report_errno(in->name, "read");
    if (!read_header(in)) return false;

    /* Where the size is known, a wrong one is caught before anything is allocated for it. */
    return !S_ISREG(file.st_mode) || check_data_size(in, file.st_size - lseek(in->fd, 0, SEEK_CUR));
}

void input_close(input *in) {
    if (in->fd >= 0) close(in->fd);
    in->fd = -1;
}

/* Fills `x`, whose row-major order is the file's order. */
static bool upload(const input *in, ad_array *x) {
    const int64_t total = in->header.data_bytes;
    const int64_t item = (int64_t)ad_dtype_size(in->header.dtype);
    int64_t done = 0;
    progress_begin("reading", in->name, total);
    while (done < total) {
        const size_t wanted = next_chunk_size(total - done);
        size_t size = 0;
        if (!fill_chunk(in, &size, wanted)) return false;
        if (size < wanted) return check_data_size(in, done + (int64_t)size);
        swap_chunk(size, in->header.swap_width);
        if (ad_write_range(x, done / item, (int64_t)size / item, chunk.bytes) != AD_OK)
            return report_library_error(in->name);
        done += (int64_t)size;
    }
    progress_end();

    size_t extra = 0;
    return fill_chunk(in, &extra, 1) && check_data_size(in, done + (int64_t)extra);
}

ad_array *load_array(ad_client *client, const input *in) {
    const npy_header *header = &in->header;
    ad_array *x = ad_alloc(client, header->dtype, header->shape,
                           header->fortran_order ? AD_COLUMN_MAJOR : AD_ROW_MAJOR, AD_DEVICE);

    /* A column-major array with its axes reversed is a row-major one. */
    const int rank = header->shape.rank;
    int axes[AD_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        axes[i] = header->fortran_order ? rank - 1 - i : i;
    ad_array *in_file_order = ad_permute(x, rank, axes);

    const bool loaded = in_file_order ? upload(in, in_file_order) : report_library_error(in->name);
    ad_release(in_file_order);
    if (loaded) return x;
    ad_release(x);
    return NULL;
}

bool save_array(const ad_array *x, output *out) {
    npy_text header;
    if (!npy_format(ad_dtype_of(x), ad_shape_of(x), &header)) {
        report(out->name, ".npy cannot hold %s", ad_dtype_name(ad_dtype_of(x)));
        return false;
    }
    if (!output_write(out, header.bytes, header.size)) return false;

    const int64_t item = (int64_t)ad_dtype_size(ad_dtype_of(x));
    const int64_t total = ad_size_of(x) * item;
    progress_begin("writing", out->name, total);
    for (int64_t done = 0; done < total;) {
        const size_t size = next_chunk_size(total - done);
        if (ad_read_range(x, done / item, (int64_t)size / item, chunk.bytes) != AD_OK)
            return report_library_error(out->name);
        if (!output_write(out, chunk.bytes, size)) return false;
        progress_advance((int64_t)size);
        done += (int64_t)size;
    }
    progress_end();
    return true;
}
