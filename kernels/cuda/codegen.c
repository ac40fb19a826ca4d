#include "cuda/codegen.h"

#include <assert.h>
#include <string.h>

#include "common/constant.h"

static void write_call(FILE *out, const instruction *in) {
    fprintf(out, "%s_%s(", function_name(in->function), dtype_tag(in->arg_dtype));
    for (int i = 0; i < instruction_arity(in); i++)
        fprintf(out, "%sv%d", i ? ", " : "", in->arg[i]);
    fputc(')', out);
}

/* Most kernels need none of these, and parsing is a large part of a compile. */
static void write_includes(FILE *out, const instruction *code, int count) {
    for (const instruction *in = code; in < code + count; in++)
        if (instruction_header(in))
            fprintf(out, "#include \"common/%s\"\n", instruction_header(in));
}

void codegen_function(FILE *out, const char *name, const instruction *code, int count,
                      const ad_dtype *input_dtypes, int input_count) {
    write_includes(out, code, count);
    fprintf(out, "DEVICE %s %s(", dtype_tag(code[count - 1].dtype), name);
    for (int i = 0; i < input_count; i++)
        fprintf(out, "%s in%d, ", dtype_tag(input_dtypes[i]), i);
    fputs("const constant_slot *constants) {\n", out);

    int slot = 0;
    for (int i = 0; i < count; i++) {
        const instruction *in = &code[i];
        const char *type = dtype_tag(in->dtype);
        fprintf(out, "    const %s v%d = ", type, i);
        switch ((instruction_kind)in->kind) {
        case INSTRUCTION_INPUT:
            assert(in->arg[0] < input_count);
            fprintf(out, "in%d", in->arg[0]);
            break;
        case INSTRUCTION_CONSTANT: fprintf(out, "constants[%d].as_%s", slot++, type); break;
        case INSTRUCTION_CAST:
            fprintf(out, "SCALAR_CAST(%s, %s, v%d)", type, dtype_tag(in->arg_dtype), in->arg[0]);
            break;
        case INSTRUCTION_CALL: write_call(out, in); break;
        }
        fputs(";\n", out);
    }
    fprintf(out, "    return v%d;\n}\n", count - 1);
}

int codegen_constant_count(const instruction *code, int count) {
    int constants = 0;
    for (int i = 0; i < count; i++)
        constants += code[i].kind == INSTRUCTION_CONSTANT;
    assert(constants <= EXPR_MAX_CONSTANTS);
    return constants;
}

void codegen_constants(const expression *e, constant_slot *slots) {
    for (int i = 0; i < e->count; i++) {
        const instruction *in = &e->code[i];
        if (in->kind != INSTRUCTION_CONSTANT) continue;
        const element value = constant_value(&e->constants[in->arg[0]], in->dtype);
        memcpy(slots++, value.bytes, sizeof value.bytes);
    }
}
