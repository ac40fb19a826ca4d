#include "safetensors.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define METADATA "__metadata__"
enum { LENGTH_BYTES = 8, DATA_ALIGNMENT = 8 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the data is used as the file has it");

typedef struct type_code {
    const char *code;
    int size;
} type_code;

/* The format has no complex128. */
static const type_code type_codes[AD_COMPLEX128 + 1] = {
    [AD_BOOL] = {"BOOL", 1},   [AD_INT8] = {"I8", 1},       [AD_INT16] = {"I16", 2},
    [AD_INT32] = {"I32", 4},   [AD_INT64] = {"I64", 8},     [AD_UINT8] = {"U8", 1},
    [AD_UINT16] = {"U16", 2},  [AD_UINT32] = {"U32", 4},    [AD_UINT64] = {"U64", 8},
    [AD_FLOAT16] = {"F16", 2}, [AD_BFLOAT16] = {"BF16", 2}, [AD_FLOAT32] = {"F32", 4},
    [AD_FLOAT64] = {"F64", 8}, [AD_COMPLEX64] = {"C64", 8},
};

__attribute__((format(printf, 2, 3))) static bool refuse(safetensors_header *header,
                                                         const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(header->problem, sizeof header->problem, format, args);
    va_end(args);
    return false;
}

/* ---- Reading ------------------------------------------------------------------------------- */

static bool parse_dtype(safetensors_header *header, const char *code, safetensors_array *array) {
    for (array->dtype = AD_BOOL; array->dtype <= AD_COMPLEX64; array->dtype++)
        if (strcmp(code, type_codes[array->dtype].code) == 0) return true;
    return refuse(header, "has '%s' in dtype '%.24s', which arrayd lacks; save it as BF16 or F32",
                  array->name, code);
}

static bool parse_shape(safetensors_header *header, const json_t *list, safetensors_array *array) {
    const size_t rank = json_array_size(list);
    if (rank > AD_MAX_RANK)
        return refuse(header, "has '%s' with rank %zu; the limit is %d", array->name, rank,
                      AD_MAX_RANK);
    bool valid = json_is_array(list);
    array->shape.rank = (int)rank;
    for (size_t axis = 0; axis < rank; axis++) {
        const json_t *length = json_array_get(list, axis);
        array->shape.dim[axis] = json_integer_value(length);
        valid = valid && json_is_integer(length) && array->shape.dim[axis] >= 0;
    }
    return valid || refuse(header, "has a damaged header: the shape of '%s' is no list of lengths",
                           array->name);
}

static bool parse_array(safetensors_header *header, const char *name, json_t *entry,
                        safetensors_array *array) {
    if (!*name || strlen(name) >= sizeof array->name)
        return refuse(header, "has an array named '%.64s'; a name takes 1 to %zu bytes", name,
                      sizeof array->name - 1);
    snprintf(array->name, sizeof array->name, "%s", name);

    const char *code;
    json_t *shape;
    json_int_t begin, end;
    json_error_t error;
    if (json_unpack_ex(entry, &error, 0, "{ss so s[II!]}", "dtype", &code, "shape", &shape,
                       "data_offsets", &begin, &end) != 0)
        return refuse(header, "has a damaged header: in '%s': %s", name, error.text);
    if (!parse_dtype(header, code, array) || !parse_shape(header, shape, array)) return false;

    int64_t bytes;
    if (!count_bytes(&array->shape, type_codes[array->dtype].size, &bytes))
        return refuse(header, "has '%s' with a shape whose size in bytes overflows 64 bits", name);
    if (begin < 0 || end < begin || end - begin != bytes)
        return refuse(header,
                      "has a damaged header: '%s' takes %" PRId64 " bytes, but is placed from %lld "
                      "to %lld",
                      name, bytes, begin, end);
    array->begin = begin;
    array->end = end;
    return true;
}

static int by_place(const void *first, const void *second) {
    const safetensors_array *a = first, *b = second;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* The format forbids gaps and overlaps, which is what lets the data be read as a stream. */
static bool check_tiling(safetensors_header *header) {
    qsort(header->arrays, (size_t)header->count, sizeof *header->arrays, by_place);
    for (const safetensors_array *a = header->arrays; a < header->arrays + header->count; a++) {
        if (a->begin < header->data_bytes)
            return refuse(header, "has a damaged header: '%.128s' overlaps '%.128s'", a->name,
                          a[-1].name);
        if (a->begin > header->data_bytes)
            return refuse(header, "has a damaged header: %" PRId64 " bytes before '%s' are unused",
                          a->begin - header->data_bytes, a->name);
        header->data_bytes = a->end;
    }
    return true;
}

static bool parse_arrays(safetensors_header *header, json_t *root) {
    json_object_del(root, METADATA);
    const size_t count = json_object_size(root);
    if (count < 1 || count > SAFETENSORS_MAX_ARRAYS)
        return refuse(header, "has %zu arrays; a group holds 1 to %d", count,
                      SAFETENSORS_MAX_ARRAYS);
    header->arrays = calloc(count, sizeof *header->arrays);
    if (!header->arrays) return refuse(header, "cannot be read: out of memory");
    const char *name;
    json_t *entry;
    json_object_foreach(root, name, entry) {
        if (!parse_array(header, name, entry, &header->arrays[header->count++])) return false;
    }
    return check_tiling(header);
}

static bool parse_json(safetensors_header *header, const unsigned char *text, size_t size) {
    json_error_t error;
    json_t *root = json_loadb((const char *)text, size, JSON_REJECT_DUPLICATES, &error);
    const bool parsed = root ? parse_arrays(header, root)
                             : refuse(header, "has a damaged header: %s, at byte %d", error.text,
                                      LENGTH_BYTES + error.position);
    json_decref(root);
    if (!parsed) {
        free(header->arrays);
        header->arrays = NULL;
    }
    return parsed;
}

/* No header is long enough to use the length's last two bytes, where .npy has its version. */
bool safetensors_recognise(const unsigned char *bytes, size_t size) {
    return size >= SAFETENSORS_LEAD_BYTES && memcmp(bytes + LENGTH_BYTES - 2, "\0\0{", 3) == 0;
}

static header_verdict needs(safetensors_header *header, size_t wanted, size_t size) {
    header->header_bytes = wanted;
    refuse(header, "is truncated: it ends inside its header, after %zu bytes", size);
    return HEADER_NEEDS_MORE;
}

header_verdict safetensors_parse(const unsigned char *bytes, size_t size,
                                 safetensors_header *header) {
    *header = (safetensors_header){0};
    if (size < SAFETENSORS_LEAD_BYTES) return needs(header, SAFETENSORS_LEAD_BYTES, size);
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    if (!safetensors_recognise(bytes, size)) {
        const bool pointer = memcmp(bytes, "version h", SAFETENSORS_LEAD_BYTES) == 0;
        refuse(header, "%s",
               pointer ? "looks like a Git LFS pointer; fetch the file with 'git lfs pull'"
                       : "is not a safetensors file");
        return HEADER_REFUSED;
    }
    if (length > SAFETENSORS_MAX_HEADER_BYTES - LENGTH_BYTES) {
        refuse(header, "has a header of %" PRIu64 " bytes; the limit is %d MiB", length,
               SAFETENSORS_MAX_HEADER_BYTES >> 20);
        return HEADER_REFUSED;
    }
    if (size < LENGTH_BYTES + length) return needs(header, LENGTH_BYTES + length, size);
    header->header_bytes = LENGTH_BYTES + length;
    return parse_json(header, bytes + LENGTH_BYTES, length) ? HEADER_OK : HEADER_REFUSED;
}

/* ---- Writing ------------------------------------------------------------------------------- */

static bool place(safetensors_header *header, safetensors_array *array) {
    if (array->dtype == AD_COMPLEX128)
        return refuse(header, "safetensors has no complex128, which '%s' is", array->name);
    if (strcmp(array->name, METADATA) == 0)
        return refuse(header, "safetensors reserves the name '" METADATA "'");
    int64_t bytes;
    array->begin = header->data_bytes;
    if (!count_bytes(&array->shape, type_codes[array->dtype].size, &bytes) ||
        __builtin_add_overflow(array->begin, bytes, &array->end))
        return refuse(header, "the size in bytes overflows 64 bits");
    header->data_bytes = array->end;
    return true;
}

/* Jansson's calls pass a NULL from a failed allocation on as a failure of their own. */
static bool describe(json_t *root, const safetensors_array *array) {
    json_t *shape = json_array();
    bool whole = true;
    for (int axis = 0; axis < array->shape.rank; axis++)
        whole = whole && json_array_append_new(shape, json_integer(array->shape.dim[axis])) == 0;
    json_t *entry =
        json_pack("{ss so s[II]}", "dtype", type_codes[array->dtype].code, "shape", shape,
                  "data_offsets", (json_int_t)array->begin, (json_int_t)array->end);
    return json_object_set_new(root, array->name, entry) == 0 && whole;
}

static unsigned char *frame(safetensors_header *header, const json_t *root) {
    const size_t size = json_dumpb(root, NULL, 0, JSON_COMPACT);
    const uint64_t length = (size + DATA_ALIGNMENT - 1) / DATA_ALIGNMENT * DATA_ALIGNMENT;
    header->header_bytes = LENGTH_BYTES + length;
    unsigned char *bytes = malloc(header->header_bytes);
    if (!bytes) return NULL;
    memcpy(bytes, &length, sizeof length);
    memset(bytes + LENGTH_BYTES, ' ', length);
    if (size > 0 && json_dumpb(root, (char *)bytes + LENGTH_BYTES, size, JSON_COMPACT) == size)
        return bytes;
    free(bytes);
    return NULL;
}

unsigned char *safetensors_format(safetensors_header *header) {
    header->data_bytes = 0;
    for (int i = 0; i < header->count; i++)
        if (!place(header, &header->arrays[i])) return NULL;

    json_t *root = json_object();
    bool whole = true;
    for (int i = 0; whole && i < header->count; i++)
        whole = describe(root, &header->arrays[i]);
    unsigned char *bytes = whole ? frame(header, root) : NULL;
    json_decref(root);
    if (!bytes) refuse(header, "out of memory");
    return bytes;
}
