/* Prints docs/ops.md: the op table and the table of functions, with each op's comment from the
 * schema, whose path is the one argument. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rules/functions.h"
#include "rules/op.h"

static char comments[OP_END][2048];

static void append(char *to, const char *comment) {
    const size_t used = strlen(to);
    comment += strspn(comment, "/ ");
    snprintf(to + used, sizeof comments[0] - used, "%s%.*s", used ? " " : "",
             (int)strcspn(comment, "\n"), comment);
}

/* A value's own comment stands beside it, or else on the lines above it. */
static void read_comments(FILE *schema) {
    char line[512], above[sizeof comments[0]] = "";
    while (fgets(line, sizeof line, schema)) {
        const char *start = line + strspn(line, " "), *comment = strstr(line, "//"),
                   *equals = strchr(line, '=');
        if (comment == start) {
            append(above, comment);
            continue;
        }
        const long code =
            strncmp(start, "OP_", 3) == 0 && equals ? strtol(equals + 1, NULL, 10) : 0;
        if (op_lookup((op_code)code)) append(comments[code], comment ? comment : above);
        above[0] = '\0';
    }
}

static void print_cell(const char *text) {
    for (; *text; text++)
        printf(strchr("|*_<", *text) ? "\\%c" : "%c", *text);
}

static bool print_ops(void) {
    puts("| Op | Inputs -> outputs; parameters | Waits |\n| --- | --- | --- |");
    for (op_code code = 1; code < OP_END; code++) {
        const op_def *def = op_lookup(code);
        if (!comments[code][0])
            return fprintf(stderr, "%s has no comment in the schema\n", def->name), false;
        printf("| `%s` | ", def->name);
        print_cell(comments[code]);
        printf(" | %s|\n", def->depends_on_data || def->sized_by_data ? "yes " : "");
    }
    return true;
}

static void print_functions(void) {
    static const ad_dtype samples[] = {AD_BOOL, AD_INT32, AD_FLOAT32, AD_COMPLEX64};
    static expression e;
    puts("| Function | Operands | bool | int32 | float32 | complex64 |\n| --- | --- | --- | --- | "
         "--- | --- |");
    for (ad_function function = 1; function < FUNCTION_END; function++) {
        printf("| `%s` | %d |", function_name(function), function_arity(function));
        for (size_t i = 0; i < COUNT_OF(samples); i++) {
            const array_desc x = {.dtype = samples[i]};
            const op_node node = {OP_APPLY,
                                  function_arity(function),
                                  {&x, &x, &x},
                                  .params.elementwise.function = function};
            ad_error err;
            printf(" %s |", elementwise_compile(&node, &e, &err) == AD_OK
                                ? ad_dtype_name(expr_dtype(&e))
                                : "-");
        }
        putchar('\n');
    }
}

int main(int argc, char **argv) {
    FILE *schema = argc == 2 ? fopen(argv[1], "re") : NULL;
    if (!schema) return EXIT_FAILURE;
    read_comments(schema);
    fclose(schema);
    puts("# Ops\n\n"
         "This page is generated from the op table and the schema, by the build's `docs` target.\n"
         "[`arrayd.h`](../client/include/arrayd.h) has the C call for each op, and\n"
         "[`arrayd.proto`](../proto/arrayd.proto) its parameters. Every op takes every view. One "
         "that waits\n"
         "has a verdict or a shape that depends on the data.\n");
    if (!print_ops()) return EXIT_FAILURE;
    puts("\n## Elementwise functions\n\n"
         "For `apply`, `map` and comparators. Each column gives the result's dtype for operands of "
         "that dtype.\n");
    print_functions();
    return EXIT_SUCCESS;
}
