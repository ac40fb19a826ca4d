#include "command.h"
#include "job.h"
#include "report.h"

enum { OUTPUT, BIAS, STRIDE, PADDING, DILATION, GROUPS, FLIP, OPTION_COUNT };
enum { MAX_SPATIAL = 3 };

typedef struct conv_settings {
    ad_conv_options options;
    int list_length[OPTION_COUNT]; /* how many values each per-axis option was given */
} conv_settings;

/* Parses "N" or "N,N[,N]" into `low`; a single N fills every axis. If `high` is not NULL, each N
 * may also be LOW:HIGH. Returns the number of items, or 0 if the text is not such a list. */
static int parse_list(const char *text, int64_t min, int64_t *low, int64_t *high) {
    int count = 0;
    do {
        if (count == MAX_SPATIAL || !scan_integer(&text, &low[count]) || low[count] < min) return 0;
        if (high) high[count] = low[count];
        if (high && *text == ':') {
            text++;
            if (!scan_integer(&text, &high[count]) || high[count] < min) return 0;
        }
        count++;
    } while (*text++ == ',');
    if (text[-1] != '\0') return 0;

    for (int axis = 1; count == 1 && axis < MAX_SPATIAL; axis++) {
        low[axis] = low[0];
        if (high) high[axis] = high[0];
    }
    return count;
}

static bool list_option(const arguments *args, int option, conv_settings *s, int64_t *low,
                        int64_t *high) {
    const char *text = args->options[option];
    if (!text) return true;
    const int min = option == PADDING ? 0 : 1;
    s->list_length[option] = parse_list(text, min, low, high);
    return s->list_length[option] > 0 ||
           usage_error(args, "--%s needs an integer of at least %d, or one for each axis, not '%s'",
                       conv_command.options[option].name, min, text);
}

static bool check_list_lengths(const input *inputs, const void *settings) {
    const conv_settings *s = settings;
    const int spatial = inputs[0].header.shape.rank - 2;
    if (spatial < 1 || spatial > MAX_SPATIAL) return true; /* the daemon explains that */
    for (int option = 0; option < OPTION_COUNT; option++) {
        if (s->list_length[option] <= 1 || s->list_length[option] == spatial) continue;
        report(inputs[0].name, "has %d spatial %s, but --%s has %d values", spatial,
               spatial == 1 ? "axis" : "axes", conv_command.options[option].name,
               s->list_length[option]);
        return false;
    }
    return true;
}

static ad_array *compute(ad_array *const *operands, const void *settings) {
    const ad_conv_options *options = &((const conv_settings *)settings)->options;
    return operands[2] ? ad_conv_bias(operands[0], operands[1], operands[2], options)
                       : ad_conv(operands[0], operands[1], options);
}

static int run(const arguments *args) {
    conv_settings s = {.options.flip = args->options[FLIP] != NULL};
    if (!list_option(args, STRIDE, &s, s.options.stride, NULL) ||
        !list_option(args, PADDING, &s, s.options.pad_low, s.options.pad_high) ||
        !list_option(args, DILATION, &s, s.options.dilation, NULL) ||
        !integer_option(args, GROUPS, 1, INT64_MAX, &s.options.groups))
        return EXIT_USAGE;

    return job_run(
        &(job){.socket = args->socket,
               .output_path = args->options[OUTPUT],
               .input_paths = {args->operands[0], args->operands[1], args->options[BIAS]},
               .settings = &s,
               .check = check_list_lengths,
               .compute = compute});
}

const command conv_command = {
    .name = "conv",
    .operands = {"X", "W"},
    .summary = "Convolve a .npy file with filters, in 1 to 3 dimensions.",
    .details = "X is (N, C, spatial...), W is (O, C / groups, kernel...) and OUT is "
               "(N, O, spatial...).\n"
               "--stride, --padding and --dilation take one value, or one for each spatial axis, "
               "as in 2,1.\n"
               "A padding of LOW:HIGH is uneven, as in --padding 0:1,2:3.\n"
               "A file named - is standard input or output.",
    .options =
        {
            [OUTPUT] = {"output", "OUT", "the .npy file to write", 'o', .required = true},
            [BIAS] = {"bias", "FILE", "a .npy file with a value to add to each output channel"},
            [STRIDE] = {"stride", "N", "the step between outputs (default: 1)"},
            [PADDING] = {"padding", "N", "zeros added at both ends (default: 0)"},
            [DILATION] = {"dilation", "N", "the step between a filter's taps (default: 1)"},
            [GROUPS] = {"groups", "N", "split the channels into N separate groups (default: 1)"},
            [FLIP] = {"flip", NULL, "flip the filters: true convolution, not cross-correlation"},
        },
    .run = run,
};
