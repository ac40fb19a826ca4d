#include "command.h"

#include "report.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const command *const commands[] = {&put_command,    &get_command,  &ls_command,      &rm_command,
                                   &grant_command,  &sort_command, &conv_command,    &info_command,
                                   &doctor_command, &top_command,  &metrics_command, NULL};

/* Options that every command takes. They are numbered after the command's own. */
enum { SOCKET = MAX_OPTIONS, HELP, VERSION };
_Static_assert(VERSION + 1 == OPTION_SLOTS, "each has a slot");

static const option_def common_options[] = {
    {"socket", "PATH", "the daemon's socket (default: $ARRAYD_SOCKET, else /run/arrayd/gpu0.sock)"},
    {"help", NULL, "show this help", 'h'},
    {"version", NULL, "show arrayctl's version"},
};

const option_def *option_at(const command *c, int slot) {
    if (slot >= MAX_OPTIONS) return &common_options[slot - MAX_OPTIONS];
    return c && c->options[slot].name ? &c->options[slot] : NULL;
}

/* ---- Help ---------------------------------------------------------------------------------- */

static void print_options(const command *c) {
    puts("\nOptions:");
    for (int slot = 0; slot < OPTION_SLOTS; slot++) {
        const option_def *o = option_at(c, slot);
        if (!o) continue;
        const char letter[] = {'-', o->letter, ',', '\0'};
        char form[64];
        snprintf(form, sizeof form, "%s %s", o->name, o->value ? o->value : "");
        printf("  %3s --%-15s %s\n", o->letter ? letter : "", form, o->help);
    }
}

static void print_command_help(const command *c) {
    printf("Usage: arrayctl %s", c->name);
    for (int i = 0; i < MAX_OPERANDS && c->operands[i]; i++)
        printf(" %s", c->operands[i]);
    for (const option_def *o = c->options; o < c->options + MAX_OPTIONS; o++)
        if (o->required) printf(" -%c %s", o->letter, o->value);
    printf(" [OPTION...]\n%s\n", c->summary);
    print_options(c);
    if (c->details) printf("\n%s\n", c->details);
}

static void print_overview(void) {
    puts("Usage: arrayctl COMMAND [ARGUMENT...]\n"
         "Work with an arrayd daemon, its named arrays, and .npy and safetensors "
         "files.\n\nCommands:");
    for (const command *const *c = commands; *c; c++)
        printf("  %-8s %s\n", (*c)->name, (*c)->summary);
    print_options(NULL);
    puts("\n'arrayctl COMMAND --help' describes a command.");
}

bool usage_error(const arguments *args, const char *format, ...) {
    char message[512];
    va_list list;
    va_start(list, format);
    vsnprintf(message, sizeof message, format, list);
    va_end(list);
    const command *c = args->command;
    report(NULL, "%s. See 'arrayctl %s%s--help'.", message, c ? c->name : "", c ? " " : "");
    return false;
}

/* ---- Parsing ------------------------------------------------------------------------------- */

enum { FIRST_LONG_ONLY = 256 }; /* getopt's code for slot 0, if that has no letter */

static int option_code(const option_def *o, int slot) {
    return o->letter ? o->letter : FIRST_LONG_ONLY + slot;
}

static int slot_of_code(const command *c, int code) {
    for (int slot = 0; slot < OPTION_SLOTS; slot++) {
        const option_def *o = option_at(c, slot);
        if (o && option_code(o, slot) == code) return slot;
    }
    return -1;
}

/* Fills `values` by slot, and leaves the operands from argv[optind] on. Without a command, it stops
 * at the first operand, which names one. */
static bool parse_options(const arguments *args, int argc, char **argv, const char **values) {
    const command *c = args->command;
    struct option longs[OPTION_SLOTS + 1] = {0}, *next_long = longs;
    char letters[2 * OPTION_SLOTS + 3] = "+:", *next_letter = letters + 2;
    for (int slot = 0; slot < OPTION_SLOTS; slot++) {
        const option_def *o = option_at(c, slot);
        if (!o) continue;
        *next_long++ = (struct option){o->name, o->value ? required_argument : no_argument, NULL,
                                       option_code(o, slot)};
        if (o->letter) *next_letter++ = o->letter;
        if (o->letter && o->value) *next_letter++ = ':';
    }

    optind = 0;
    for (int code; (code = getopt_long(argc, argv, c ? letters + 1 : letters, longs, NULL)) >= 0;) {
        const int slot = slot_of_code(c, code);
        if (slot >= 0)
            values[slot] = optarg ? optarg : "";
        else if (code == ':')
            return usage_error(args, "%s needs a value", argv[optind - 1]);
        else if (optopt == 0)
            return usage_error(args, "unknown or ambiguous option '%s'", argv[optind - 1]);
        else if (slot_of_code(c, optopt) >= 0)
            return usage_error(args, "'%s' takes no value", argv[optind - 1]);
        else
            return usage_error(args, "unknown option '-%c'", optopt);
    }
    return true;
}

static bool bind_arguments(arguments *args, char **operands, const char *const *values) {
    const command *c = args->command;
    for (int i = 0; i < MAX_OPERANDS && c->operands[i]; i++) {
        if (!*operands) return usage_error(args, "%s is missing", c->operands[i]);
        args->operands[i] = *operands++;
    }
    if (*operands) return usage_error(args, "unexpected argument '%s'", *operands);

    for (int i = 0; i < MAX_OPTIONS; i++) {
        const option_def *o = &c->options[i];
        if (o->required && !(values[i] && *values[i]))
            return usage_error(args, "-%c %s is missing", o->letter, o->value);
        args->options[i] = values[i];
    }
    args->socket = values[SOCKET];
    return true;
}

static bool parse_command_line(int argc, char **argv, arguments *args, const char **values) {
    if (!parse_options(args, argc, argv, values)) return false;
    if (optind < argc && strcmp(argv[optind], "help") == 0) values[HELP] = argv[optind++];
    if (optind >= argc)
        return values[HELP] || values[VERSION] || usage_error(args, "a command is missing");

    argc -= optind;
    argv += optind;
    const command *const *c = commands;
    while (*c && strcmp((*c)->name, argv[0]) != 0)
        c++;
    if (!*c) return usage_error(args, "unknown command '%s'", argv[0]);
    args->command = *c;

    if (!parse_options(args, argc, argv, values)) return false;
    return values[HELP] || values[VERSION] || bind_arguments(args, argv + optind, values);
}

int dispatch(int argc, char **argv) {
    arguments args = {0};
    const char *values[OPTION_SLOTS] = {NULL};
    if (!parse_command_line(argc, argv, &args, values)) return EXIT_USAGE;

    if (values[VERSION])
        puts("arrayctl " ARRAYD_VERSION);
    else if (!args.command)
        print_overview();
    else if (values[HELP])
        print_command_help(args.command);
    else
        return args.command->run(&args);
    return EXIT_SUCCESS;
}

bool scan_integer(const char **text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(*text, &end, 10);
    const bool found = end > *text && errno == 0;
    *text = end;
    return found;
}

bool integer_option(const arguments *args, int option, int64_t min, int64_t max, int64_t *value) {
    const char *text = args->options[option], *rest = text;
    if (!text) return true;
    const char *name = args->command->options[option].name;
    if (!scan_integer(&rest, value) || *rest)
        return usage_error(args, "--%s needs an integer, not '%s'", name, text);
    if (*value < min) return usage_error(args, "--%s must be at least %" PRId64, name, min);
    if (*value > max) return usage_error(args, "--%s must be at most %" PRId64, name, max);
    return true;
}
