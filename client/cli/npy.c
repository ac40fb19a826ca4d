#include "npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define MAGIC "\x93NUMPY"
enum {
    MAGIC_BYTES = 6,
    LENGTH_OFFSET = 8, /* after the magic and two bytes of version */
    DATA_ALIGNMENT = 64,
    QUOTE_LIMIT = 24 /* the most bytes of the file that a problem quotes */
};

static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

typedef struct type_code {
    const char *code;
    ad_dtype dtype;
    int size;
} type_code;

static const type_code type_codes[] = {
    {"b1", AD_BOOL, 1},      {"i1", AD_INT8, 1},         {"i2", AD_INT16, 2},
    {"i4", AD_INT32, 4},     {"i8", AD_INT64, 8},        {"u1", AD_UINT8, 1},
    {"u2", AD_UINT16, 2},    {"u4", AD_UINT32, 4},       {"u8", AD_UINT64, 8},
    {"f2", AD_FLOAT16, 2},   {"f4", AD_FLOAT32, 4},      {"f8", AD_FLOAT64, 8},
    {"c8", AD_COMPLEX64, 8}, {"c16", AD_COMPLEX128, 16},
};

/* Things that are recognised only to be refused by name. */
typedef struct refusal {
    const char *prefix, *why;
} refusal;

static const refusal refused_types[] = {
    {"O", "pickled Python objects; save a numeric array"},
    {"S", "strings; save a numeric array"},
    {"U", "strings; save a numeric array"},
    {"M", "datetimes; save x.view('int64')"},
    {"m", "timedeltas; save x.view('int64')"},
    {"V", "raw bytes, which is how NumPy saves bfloat16; save x.astype('float32')"},
    {"f12", "longdouble; save x.astype('float64')"},
    {"f16", "longdouble; save x.astype('float64')"},
    {"c24", "complex longdouble; save x.astype('complex128')"},
    {"c32", "complex longdouble; save x.astype('complex128')"},
};

static const refusal refused_files[] = {
    {"PK\x03\x04", "is a zip archive such as .npz, not a .npy file; unzip it and name one array"},
    {"\x1f\x8b", "is compressed with gzip; pipe it through zcat and name the input -"},
    {"\x80", "looks like a Python pickle, not a .npy file; write it with numpy.save"},
};

typedef struct span {
    const char *at, *end;
} span;

typedef struct parser {
    span rest;
    npy_header *header;
    int item_size;
} parser;

static size_t span_size(span s) {
    return (size_t)(s.end - s.at);
}

static bool starts_with(span s, const char *prefix) {
    return span_size(s) >= strlen(prefix) && memcmp(s.at, prefix, strlen(prefix)) == 0;
}

static bool equals(span s, const char *text) {
    return span_size(s) == strlen(text) && starts_with(s, text);
}

static int quoted_size(span s) {
    return span_size(s) < QUOTE_LIMIT ? (int)span_size(s) : QUOTE_LIMIT;
}

static const char *find_refusal(const refusal *table, size_t count, span s) {
    for (size_t i = 0; i < count; i++)
        if (starts_with(s, table[i].prefix)) return table[i].why;
    return NULL;
}

__attribute__((format(printf, 2, 3))) static void explain(npy_header *header, const char *format,
                                                          ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(header->problem, sizeof header->problem, format, args);
    va_end(args);
}

#define refuse(p, ...) (explain((p)->header, __VA_ARGS__), false)

/* ---- The dictionary, a Python literal ------------------------------------------------------ */

static void skip_spaces(parser *p) {
    while (p->rest.at < p->rest.end && isspace((unsigned char)*p->rest.at))
        p->rest.at++;
}

static bool take(parser *p, const char *token) {
    skip_spaces(p);
    if (!starts_with(p->rest, token)) return false;
    p->rest.at += strlen(token);
    return true;
}

static bool expected(parser *p, const char *what) {
    skip_spaces(p);
    if (span_size(p->rest) == 0) return refuse(p, "has a damaged header: it ends before %s", what);
    return refuse(p, "has a damaged header: expected %s at \"%.*s\"", what, quoted_size(p->rest),
                  p->rest.at);
}

static bool parse_string(parser *p, span *content) {
    take(p, "u"); /* Python 2's prefix */
    if (!take(p, "'") && !take(p, "\"")) return expected(p, "a string");
    const char *close = memchr(p->rest.at, p->rest.at[-1], span_size(p->rest));
    if (!close) return expected(p, "a string with a closing quote");
    *content = (span){p->rest.at, close};
    p->rest.at = close + 1;
    return true;
}

static bool parse_descr(parser *p) {
    if (take(p, "[") || take(p, "("))
        return refuse(p, "holds a structured dtype; save one field, such as x['name']");
    span descr = {0};
    if (!parse_string(p, &descr)) return false;

    span code = descr;
    const bool has_order = starts_with(code, "<") || starts_with(code, ">");
    const bool foreign = has_order && *code.at != native_order;
    if (has_order || starts_with(code, "|") || starts_with(code, "=")) code.at++;

    for (const type_code *type = type_codes; type < type_codes + COUNT_OF(type_codes); type++) {
        if (!equals(code, type->code)) continue;
        p->header->dtype = type->dtype;
        p->item_size = type->size;
        const int number_size = type->code[0] == 'c' ? type->size / 2 : type->size;
        p->header->swap_width = foreign && number_size > 1 ? number_size : 0;
        return true;
    }
    const char *why = find_refusal(refused_types, COUNT_OF(refused_types), code);
    if (!why) return refuse(p, "has the unknown dtype '%.*s'", quoted_size(descr), descr.at);
    return refuse(p, "has dtype '%.*s': %s", quoted_size(descr), descr.at, why);
}

static bool parse_fortran_order(parser *p) {
    p->header->fortran_order = take(p, "True");
    return p->header->fortran_order || take(p, "False") || expected(p, "True or False");
}

static bool parse_length(parser *p, int64_t *length) {
    skip_spaces(p);
    const char *start = p->rest.at;
    for (*length = 0; p->rest.at < p->rest.end && isdigit((unsigned char)*p->rest.at); p->rest.at++)
        if (__builtin_mul_overflow(*length, 10, length) ||
            __builtin_add_overflow(*length, *p->rest.at - '0', length))
            return refuse(p, "has a shape with a length that overflows 64 bits");
    if (p->rest.at == start) return expected(p, "a length of 0 or more");
    take(p, "L"); /* Python 2's suffix */
    return true;
}

static bool parse_shape(parser *p) {
    ad_shape *shape = &p->header->shape;
    if (!take(p, "(")) return expected(p, "a tuple");
    int rank = 0;
    while (!take(p, ")")) {
        int64_t length;
        if (!parse_length(p, &length)) return false;
        if (rank < AD_MAX_RANK) shape->dim[rank] = length;
        rank++;
        if (!take(p, ",") && !starts_with(p->rest, ")")) return expected(p, "',' or ')'");
    }
    if (rank > AD_MAX_RANK) return refuse(p, "has rank %d; the limit is %d", rank, AD_MAX_RANK);
    shape->rank = rank;
    return true;
}

static const struct {
    const char *name;
    bool (*parse)(parser *p);
} keys[] = {{"descr", parse_descr}, {"fortran_order", parse_fortran_order}, {"shape", parse_shape}};

static bool parse_entry(parser *p, bool *seen) {
    span name = {0};
    if (!parse_string(p, &name)) return false;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!equals(name, keys[i].name)) continue;
        if (seen[i]) return refuse(p, "has a damaged header: '%s' appears twice", keys[i].name);
        seen[i] = true;
        return take(p, ":") ? keys[i].parse(p) : expected(p, "':'");
    }
    return refuse(p, "has a damaged header: unknown key '%.*s'", quoted_size(name), name.at);
}

static bool parse_dictionary(parser *p) {
    bool seen[COUNT_OF(keys)] = {false};
    if (!take(p, "{")) return expected(p, "'{'");
    while (!take(p, "}")) {
        if (!parse_entry(p, seen)) return false;
        if (!take(p, ",") && !starts_with(p->rest, "}")) return expected(p, "',' or '}'");
    }
    skip_spaces(p);
    if (span_size(p->rest) > 0) return expected(p, "nothing after '}'");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!seen[i]) return refuse(p, "has a damaged header: '%s' is missing", keys[i].name);
    return true;
}

static bool count_data_bytes(parser *p) {
    return count_bytes(&p->header->shape, p->item_size, &p->header->data_bytes) ||
           refuse(p, "has a shape whose size in bytes overflows 64 bits");
}

/* ---- The whole header ---------------------------------------------------------------------- */

static header_verdict needs(npy_header *header, size_t wanted, size_t size) {
    header->header_bytes = wanted;
    if (size == 0)
        explain(header, "is empty, not a .npy file");
    else
        explain(header, "is truncated: it ends inside its header, after %zu bytes", size);
    return HEADER_NEEDS_MORE;
}

header_verdict npy_parse(const unsigned char *bytes, size_t size, npy_header *header) {
    *header = (npy_header){0};
    const char *text = (const char *)bytes;
    if (memcmp(text, MAGIC, size < MAGIC_BYTES ? size : MAGIC_BYTES) != 0) {
        const span file = {text, text + size};
        const char *why = find_refusal(refused_files, COUNT_OF(refused_files), file);
        explain(header, "%s", why ? why : "is not a .npy file; write it with numpy.save");
        return HEADER_REFUSED;
    }
    if (size < LENGTH_OFFSET) return needs(header, LENGTH_OFFSET, size);

    const int major = bytes[MAGIC_BYTES], minor = bytes[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0) {
        explain(header, "has .npy version %d.%d; only 1.0, 2.0 and 3.0 are known", major, minor);
        return HEADER_REFUSED;
    }
    const size_t start = LENGTH_OFFSET + (major == 1 ? 2 : 4);
    if (size < start) return needs(header, start, size);

    size_t length = 0;
    for (size_t i = start; i-- > LENGTH_OFFSET;)
        length = length << 8 | bytes[i];
    if (length > NPY_MAX_HEADER_BYTES - start) {
        explain(header, "has a header of %zu bytes: it is damaged or holds a structured dtype",
                length);
        return HEADER_REFUSED;
    }
    if (size < start + length) return needs(header, start + length, size);

    header->header_bytes = start + length;
    parser p = {.rest = {text + start, text + start + length}, .header = header};
    return parse_dictionary(&p) && count_data_bytes(&p) ? HEADER_OK : HEADER_REFUSED;
}

bool npy_format(ad_dtype dtype, ad_shape shape, npy_text *text) {
    const type_code *type = type_codes;
    while (type->dtype != dtype)
        if (++type == type_codes + COUNT_OF(type_codes)) return false;

    const size_t start = LENGTH_OFFSET + 2;
    char *at = text->bytes + start;
    at += sprintf(at, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                  type->size == 1 ? '|' : native_order, type->code);
    for (int i = 0; i < shape.rank; i++)
        at += sprintf(at, "%s%" PRId64, i ? ", " : "", shape.dim[i]);
    at += sprintf(at, "%s), }", shape.rank == 1 ? "," : "");
    while ((at + 1 - text->bytes) % DATA_ALIGNMENT != 0)
        *at++ = ' ';
    *at++ = '\n';

    text->size = (size_t)(at - text->bytes);
    const size_t length = text->size - start;
    const unsigned char version_and_length[] = {1, 0, length & 0xff, length >> 8};
    memcpy(mempcpy(text->bytes, MAGIC, MAGIC_BYTES), version_and_length, sizeof version_and_length);
    return true;
}
