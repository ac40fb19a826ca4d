#include "array_file.h"

#include "progress.h"
#include "report.h"

#include <byteswap.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* The one buffer that all data passes through. Every element size divides its size. A larger one
 * would leave the cache, and cost more in fresh pages than it saves in round trips. */
enum { CHUNK_BYTES = 1 << 20 };
static union {
    unsigned char bytes[CHUNK_BYTES];
    uint16_t u16[CHUNK_BYTES / 2];
    uint32_t u32[CHUNK_BYTES / 4];
    uint64_t u64[CHUNK_BYTES / 8];
} chunk;

_Static_assert(SAFETENSORS_MAX_HEADER_BYTES >= NPY_MAX_HEADER_BYTES, "one buffer serves both");

static size_t next_chunk_size(int64_t bytes_left) {
    return bytes_left < (int64_t)sizeof chunk ? (size_t)bytes_left : sizeof chunk;
}

/* Adds to the *size bytes in the buffer until there are `wanted` or the file ends. */
static bool fill(const input *in, unsigned char *buffer, size_t *size, size_t wanted) {
    while (*size < wanted) {
        const ssize_t count = read(in->fd, buffer + *size, wanted - *size);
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

bool has_suffix(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

bool check_output_name(const char *path, const char *suffix) {
    static const char *const formats[] = {".npy", ".safetensors", ".npz", ".gz", NULL};
    for (const char *const *format = formats; *format; format++) {
        if (!has_suffix(path, *format) || strcmp(*format, suffix) == 0) continue;
        report(path, "would hold %s data, and not %s; end its name in %s", suffix, *format, suffix);
        return false;
    }
    return true;
}

/* ---- Reading ------------------------------------------------------------------------------- */

static bool check_data_size(const input *in, int64_t found) {
    const int64_t promised = in->data_bytes;
    if (found < promised)
        report(in->name, "is truncated: it has %" PRId64 " of its %" PRId64 " bytes of data", found,
               promised);
    else if (found > promised && in->group.arrays)
        report(in->name, "has trailing data after its arrays' %" PRId64 " bytes", promised);
    else if (found > promised)
        report(in->name,
               "has trailing data after the array's %" PRId64 " bytes; save one array in each file",
               promised);
    return found == promised;
}

/* The first bytes tell the format. The name counts only for wording why a file is neither. */
static bool read_header(input *in) {
    static unsigned char bytes[SAFETENSORS_MAX_HEADER_BYTES]; /* untouched pages cost nothing */
    size_t size = 0;
    if (!fill(in, bytes, &size, SAFETENSORS_LEAD_BYTES)) return false;
    const bool group = safetensors_recognise(bytes, size) || has_suffix(in->name, ".safetensors");
    header_verdict verdict;
    while ((verdict = group ? safetensors_parse(bytes, size, &in->group)
                            : npy_parse(bytes, size, &in->header)) == HEADER_NEEDS_MORE) {
        const size_t before = size;
        if (!fill(in, bytes, &size, group ? in->group.header_bytes : in->header.header_bytes))
            return false;
        if (size == before) break;
    }
    in->data_bytes = group ? in->group.data_bytes : in->header.data_bytes;
    if (verdict != HEADER_OK)
        report(in->name, "%s", group ? in->group.problem : in->header.problem);
    return verdict == HEADER_OK;
}

bool input_open(input *in, const char *path) {
    const bool standard = strcmp(path, "-") == 0;
    *in = (input){.name = standard ? "standard input" : path,
                  .fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                 : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)};
    struct stat file;
    if (in->fd < 0 || fstat(in->fd, &file) != 0) return report_errno(in->name, "read");
    if (!read_header(in)) return false;

    /* Where the size is known, a wrong one is caught before anything is allocated for it. */
    return !S_ISREG(file.st_mode) || check_data_size(in, file.st_size - lseek(in->fd, 0, SEEK_CUR));
}

void input_close(input *in) {
    if (in->fd >= 0) close(in->fd);
    free(in->group.arrays);
    *in = (input){.fd = -1};
}

/* Fills `x`, in row-major order, with the file's next bytes. `x` is NULL if making it failed. */
static bool upload(input *in, ad_array *x) {
    if (!x) return report_library_error(in->name);
    const int64_t item = (int64_t)ad_dtype_size(ad_dtype_of(x)), total = ad_size_of(x) * item;
    for (int64_t done = 0; done < total;) {
        const size_t wanted = next_chunk_size(total - done);
        size_t size = 0;
        if (!fill(in, chunk.bytes, &size, wanted)) return false;
        in->done += (int64_t)size;
        if (size < wanted) return check_data_size(in, in->done);
        swap_chunk(size, in->header.swap_width);
        if (ad_write_range(x, done / item, (int64_t)size / item, chunk.bytes) != AD_OK)
            return report_library_error(in->name);
        done += (int64_t)size;
    }
    return true;
}

static bool finish_reading(const input *in) {
    progress_end();
    size_t extra = 0;
    return fill(in, chunk.bytes, &extra, 1) && check_data_size(in, in->done + (int64_t)extra);
}

ad_array *load_array(ad_client *client, input *in, ad_placement placement) {
    const npy_header *header = &in->header;
    ad_array *x = ad_alloc(client, header->dtype, header->shape,
                           header->fortran_order ? AD_COLUMN_MAJOR : AD_ROW_MAJOR, placement);

    /* A column-major array with its axes reversed is a row-major one. */
    const int rank = header->shape.rank;
    int axes[AD_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        axes[i] = header->fortran_order ? rank - 1 - i : i;
    ad_array *in_file_order = ad_permute(x, rank, axes);

    progress_begin("reading", in->name, in->data_bytes);
    const bool loaded = upload(in, in_file_order) && finish_reading(in);
    ad_release(in_file_order);
    return loaded ? x : NULL;
}

bool load_group(ad_client *client, input *in, ad_placement placement, ad_array **arrays) {
    progress_begin("reading", in->name, in->data_bytes);
    for (int i = 0; i < in->group.count; i++) {
        const safetensors_array *next = &in->group.arrays[i];
        arrays[i] = ad_alloc(client, next->dtype, next->shape, AD_ROW_MAJOR, placement);
        if (!upload(in, arrays[i])) return false;
    }
    return finish_reading(in);
}

/* ---- Writing ------------------------------------------------------------------------------- */

static int64_t bytes_of(const ad_array *x) {
    return ad_size_of(x) * (int64_t)ad_dtype_size(ad_dtype_of(x));
}

static bool download(const ad_array *x, output *out) {
    const int64_t item = (int64_t)ad_dtype_size(ad_dtype_of(x)), total = bytes_of(x);
    for (int64_t done = 0; done < total;) {
        const size_t size = next_chunk_size(total - done);
        if (ad_read_range(x, done / item, (int64_t)size / item, chunk.bytes) != AD_OK)
            return report_library_error(out->name);
        if (!output_write(out, chunk.bytes, size)) return false;
        progress_advance((int64_t)size);
        done += (int64_t)size;
    }
    return true;
}

static bool write_file(output *out, const void *header, size_t header_bytes, int count,
                       const ad_array *const *arrays, int64_t data_bytes) {
    bool written = output_write(out, header, header_bytes);
    progress_begin("writing", out->name, data_bytes);
    for (int i = 0; written && i < count; i++)
        written = download(arrays[i], out);
    progress_end();
    return written;
}

bool save_array(const ad_array *x, output *out) {
    npy_text header;
    if (npy_format(ad_dtype_of(x), ad_shape_of(x), &header))
        return write_file(out, header.bytes, header.size, 1, &x, bytes_of(x));
    report(out->name, ".npy cannot hold %s; name a .safetensors file",
           ad_dtype_name(ad_dtype_of(x)));
    return false;
}

/* The widest elements go first, so that every array is aligned for a reader that maps the file. */
bool save_group(int count, const char *const *names, ad_array *const *arrays, output *out) {
    static safetensors_array described[SAFETENSORS_MAX_ARRAYS];
    const ad_array *in_file_order[SAFETENSORS_MAX_ARRAYS] = {NULL};
    safetensors_header header = {.arrays = described};
    for (size_t width = ad_dtype_size(AD_COMPLEX128); width > 0; width /= 2)
        for (int i = 0; i < count; i++) {
            if (ad_dtype_size(ad_dtype_of(arrays[i])) != width) continue;
            safetensors_array *next = &described[header.count];
            snprintf(next->name, sizeof next->name, "%s", names[i]);
            next->dtype = ad_dtype_of(arrays[i]);
            next->shape = ad_shape_of(arrays[i]);
            in_file_order[header.count++] = arrays[i];
        }

    unsigned char *bytes = safetensors_format(&header);
    if (!bytes) report(out->name, "%s", header.problem);
    const bool written = bytes && write_file(out, bytes, header.header_bytes, header.count,
                                             in_file_order, header.data_bytes);
    free(bytes);
    return written;
}
