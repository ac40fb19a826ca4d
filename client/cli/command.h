/* A command describes its own command line; parsing, --help, the manual page and shell
 * completion all follow from that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EXIT_USAGE 2
#define MAX_OPTIONS 12
#define OPTION_SLOTS (MAX_OPTIONS + 3)
#define MAX_OPERANDS 4

typedef struct option_def {
    const char *name;
    const char *value; /* what --help calls its value; NULL for a switch */
    const char *help;
    char letter; /* the short form, or 0 */
    bool required;
} option_def;

typedef struct arguments arguments;

typedef struct command {
    const char *name;
    const char *operands[MAX_OPERANDS]; /* their names; NULL after the last */
    const char *summary;                /* one line */
    const char *details;                /* ends its --help; may be NULL */
    option_def options[MAX_OPTIONS];
    int (*run)(const arguments *args); /* returns the exit status */
} command;

struct arguments {
    const command *command;
    const char *socket; /* or NULL */
    const char *operands[MAX_OPERANDS];
    const char *options[MAX_OPTIONS]; /* as in command->options: NULL if absent, "" for a switch */
};

extern const command put_command, get_command, ls_command, rm_command, grant_command, sort_command,
    conv_command, info_command, doctor_command, top_command, metrics_command;

extern const command *const commands[]; /* NULL after the last */

/* A command's own options, then those that all take. NULL for an unused slot. `c` may be NULL. */
const option_def *option_at(const command *c, int slot);

/* Runs the command that argv names. Returns the exit status. */
int dispatch(int argc, char **argv);

/* Reports a mistake on the command line and points to --help. Returns false. */
__attribute__((format(printf, 2, 3))) bool usage_error(const arguments *args, const char *format,
                                                       ...);

/* Reads a decimal integer at *text and moves past it. */
bool scan_integer(const char **text, int64_t *value);

/* Leaves *value alone if the option is absent. */
bool integer_option(const arguments *args, int option, int64_t min, int64_t max, int64_t *value);
