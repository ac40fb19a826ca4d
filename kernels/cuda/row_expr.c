#include "cuda/row_expr.h"

#include <assert.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

static_assert(ROW_MAX_OPERANDS == MAX_SORT_OPERANDS && ROW_MAX_CAPTURES == MAX_CAPTURES,
              "device code cannot read bounds.h");

void row_expr_bind(const expression *e, int operand_count, const row_set *operands,
                   const void *const *captures, row_expr *out, row_inputs *inputs) {
    memset(out, 0, offsetof(row_expr, code));
    ad_dtype read[EXPR_MAX_INPUTS] = {0};
    for (int i = 0; i < e->count; i++)
        if (e->code[i].kind == INSTRUCTION_INPUT) read[e->code[i].arg[0]] = e->code[i].dtype;
    for (int i = 0; i < operand_count; i++)
        out->field_count += read[i] || read[operand_count + i];

    int renumbered[EXPR_MAX_INPUTS] = {0};
    for (int i = 0, field = 0; i < operand_count; i++) {
        if (!read[i] && !read[operand_count + i]) continue;
        renumbered[i] = field;
        renumbered[operand_count + i] = out->field_count + field;
        out->inputs[field] = out->inputs[out->field_count + field] = operands[i].dtype;
        inputs->fields[field] = operands[i].data;
        inputs->strides[field++] = operands[i].stride;
    }
    for (int i = 0; i < MAX_CAPTURES; i++) {
        const int input = 2 * operand_count + i;
        if (!read[input]) continue;
        renumbered[input] = 2 * out->field_count + out->capture_count;
        out->inputs[renumbered[input]] = read[input];
        inputs->captures[out->capture_count++] = captures[i];
    }

    out->instruction_count = e->count;
    for (int i = 0; i < e->count; i++) {
        out->code[i] = e->code[i];
        if (e->code[i].kind == INSTRUCTION_INPUT)
            out->code[i].arg[0] = (uint16_t)renumbered[e->code[i].arg[0]];
    }
}

size_t row_expr_field_bytes(const row_expr *r) {
    size_t bytes = 0;
    for (int i = 0; i < r->field_count; i++)
        bytes += ad_dtype_size(r->inputs[i]);
    return bytes;
}

static void write_list(FILE *out, const char *name, const ad_dtype *dtypes, int count) {
    fprintf(out, "#define %s(X)", name);
    for (int i = 0; i < count; i++)
        fprintf(out, " X(%d, %s)", i, dtype_tag(dtypes[i]));
    fputc('\n', out);
}

static void write_prelude(FILE *out, const void *recipe) {
    const row_expr *r = recipe;
    fprintf(out, "%s#define CONSTANT_SLOTS %d\n", r->defines.text,
            MAX(codegen_constant_count(r->code, r->instruction_count), 1));
    write_list(out, "FIELDS", r->inputs, r->field_count);
    write_list(out, "CAPTURES", r->inputs + 2 * r->field_count, r->capture_count);
    codegen_function(out, "row_expr", r->code, r->instruction_count, r->inputs,
                     2 * r->field_count + r->capture_count);
}

kernel_spec row_expr_kernel(const row_expr *r, const char *file, const char *entry) {
    const size_t code_bytes = (size_t)r->instruction_count * sizeof(instruction);
    return (kernel_spec){.file = file,
                         .entry = entry,
                         .recipe = r,
                         .recipe_bytes = offsetof(row_expr, code) + code_bytes,
                         .write_prelude = write_prelude};
}
