#include "command.h"
#include "job.h"

enum { OUTPUT, AXIS, DESCENDING, ASCENDING, INDICES, TOP };

typedef struct sort_settings {
    int64_t axis;
    int64_t top; /* or -1 for the whole axis */
    ad_direction direction;
    bool indices;
} sort_settings;

static ad_array *compute(ad_array *const *operands, const void *settings) {
    const sort_settings *s = settings;
    if (s->top < 0)
        return (s->indices ? ad_argsort : ad_sort)(operands[0], (int)s->axis, s->direction);

    ad_array *values, *indices;
    ad_topk(operands[0], s->top, (int)s->axis, s->direction, &values, &indices);
    return s->indices ? indices : values;
}

static int run(const arguments *args) {
    const char *const *given = args->options;
    if (given[ASCENDING] && given[DESCENDING]) {
        usage_error(args, "--ascending and --descending exclude each other");
        return EXIT_USAGE;
    }
    const bool descending = given[DESCENDING] || (given[TOP] && !given[ASCENDING]);
    sort_settings settings = {.axis = -1,
                              .top = -1,
                              .direction = descending ? AD_DESCENDING : AD_ASCENDING,
                              .indices = given[INDICES] != NULL};
    if (!integer_option(args, AXIS, INT_MIN, INT_MAX, &settings.axis) ||
        !integer_option(args, TOP, 0, INT64_MAX, &settings.top))
        return EXIT_USAGE;

    return job_run(&(job){.socket = args->socket,
                          .output_path = given[OUTPUT],
                          .input_paths = {args->operands[0]},
                          .settings = &settings,
                          .compute = compute});
}

const command sort_command = {
    .name = "sort",
    .operands = {"IN"},
    .summary = "Sort a .npy file along one axis, or take its top K.",
    .details = "The sort is stable in both directions, and NaN is the largest value.\n"
               "A file named - is standard input or output. OUT may be IN.",
    .options =
        {
            [OUTPUT] = {"output", "OUT", "the .npy file to write", 'o', .required = true},
            [AXIS] = {"axis", "N", "the axis; negative counts from the end (default: -1)"},
            [DESCENDING] = {"descending", NULL, "largest first"},
            [ASCENDING] = {"ascending", NULL, "smallest first (the default, except with --top)"},
            [INDICES] = {"indices", NULL, "write int64 positions along the axis instead of values"},
            [TOP] = {"top", "K", "keep the K largest, or with --ascending the K smallest"},
        },
    .run = run,
};
