/* Copies a template from stdin to stdout. In place of a line such as @COMMANDS_MAN@ it writes that
 * part of a manual page or completion script, from arrayctl's commands or arrayd's settings. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "settings.h"

#define EACH_COMMAND(c) for (const command *const *at = commands, *c; (c = *at); at++)

static option_def option_of(const setting *s) {
    return (option_def){s->flag, s->kind ? s->kind->placeholder : "PATH", s->help};
}

/* ---- Manual pages -------------------------------------------------------------------------- */

static void man_text(const char *text) {
    for (const char *at = text; *at; at++) {
        if (strchr(".'", *at) && (at == text || at[-1] == '\n')) fputs("\\&", stdout);
        if (*at == '-') putchar('\\');
        putchar(*at);
    }
}

static void man_option(const option_def *o) {
    puts(".TP");
    if (o->letter) printf("\\fB\\-%c\\fR, ", o->letter);
    fputs("\\fB\\-\\-", stdout);
    man_text(o->name);
    printf(o->value ? "\\fR \\fI%s\\fR\n" : "\\fR\n", o->value);
    man_text(o->help);
    putchar('\n');
}

static void common_options_man(void) {
    for (int slot = MAX_OPTIONS; slot < OPTION_SLOTS; slot++)
        man_option(option_at(NULL, slot));
}

static void commands_man(void) {
    EACH_COMMAND(c) {
        printf(".SS %s", c->name);
        for (int i = 0; i < MAX_OPERANDS && c->operands[i]; i++)
            printf(" %s", c->operands[i]);
        for (const option_def *o = c->options; o < c->options + MAX_OPTIONS; o++)
            if (o->required) printf(" \\-%c %s", o->letter, o->value);
        putchar('\n');
        man_text(c->summary);
        putchar('\n');
        if (c->details) {
            man_text(c->details);
            putchar('\n');
        }
        for (int slot = 0; slot < MAX_OPTIONS; slot++)
            if (option_at(c, slot)) man_option(option_at(c, slot));
    }
}

static void settings_man(void) {
    for (const setting *s = setting_table; s < setting_table + setting_count; s++) {
        const option_def o = option_of(s);
        man_option(&o);
        if (s->key) printf(".br\nIn the file: \\fB%s\\fR, under [%s].\n", s->key, s->section);
    }
}

/* ---- Completion ---------------------------------------------------------------------------- */

static void bash_options(const command *c) {
    for (int slot = 0; slot < OPTION_SLOTS; slot++)
        if (option_at(c, slot)) printf(" --%s", option_at(c, slot)->name);
}

static void commands_bash(void) {
    EACH_COMMAND(c) {
        printf("        [%s]='", c->name);
        bash_options(c);
        puts("'");
    }
}

static void settings_bash(void) {
    for (const setting *s = setting_table; s < setting_table + setting_count; s++)
        printf("        --%s\n", s->flag);
}

/* For the inside of single quotes, and of the brackets and colons that zsh's helpers split at. */
static void zsh_text(const char *text) {
    for (; *text; text++) {
        if (*text == '\'') fputs("'\\'", stdout); /* the quote itself then opens again */
        if (strchr("[]:", *text)) putchar('\\');
        putchar(*text);
    }
}

static void zsh_value(const char *what) {
    static const char *const files[] = {"FILE", "PATH", "IN", "OUT", "X", "W"};
    const char *action = strcmp(what, "GROUP") == 0 ? "_groups" : " ";
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(what, files[i]) == 0) action = "_files";
    printf(":%s:%s", what, action);
}

static void zsh_option(const option_def *o) {
    for (int form = 0; form < (o->letter ? 2 : 1); form++) {
        if (form == 0)
            printf("        '--%s%s[", o->name, o->value ? "=" : "");
        else
            printf("        '-%c[", o->letter);
        zsh_text(o->help);
        putchar(']');
        if (o->value) zsh_value(o->value);
        puts("'");
    }
}

static void zsh_options(const command *c) {
    for (int slot = 0; slot < OPTION_SLOTS; slot++)
        if (option_at(c, slot)) zsh_option(option_at(c, slot));
}

static void common_options_zsh(void) {
    zsh_options(NULL);
}

static void summaries_zsh(void) {
    EACH_COMMAND(c) {
        printf("        '%s:", c->name);
        zsh_text(c->summary);
        puts("'");
    }
}

static void commands_zsh(void) {
    EACH_COMMAND(c) {
        printf("    %s) specs=(\n", c->name);
        zsh_options(c);
        for (int i = 0; i < MAX_OPERANDS && c->operands[i]; i++) {
            fputs("        '", stdout);
            zsh_value(c->operands[i]);
            puts("'");
        }
        puts("    ) ;;");
    }
}

static void settings_zsh(void) {
    for (const setting *s = setting_table; s < setting_table + setting_count; s++) {
        const option_def o = option_of(s);
        zsh_option(&o);
    }
}

static const struct {
    const char *line;
    void (*write)(void);
} parts[] = {
    {"@COMMON_OPTIONS_MAN@\n", common_options_man},
    {"@COMMANDS_MAN@\n", commands_man},
    {"@SETTINGS_MAN@\n", settings_man},
    {"@COMMANDS_BASH@\n", commands_bash},
    {"@SETTINGS_BASH@\n", settings_bash},
    {"@COMMON_OPTIONS_ZSH@\n", common_options_zsh},
    {"@SUMMARIES_ZSH@\n", summaries_zsh},
    {"@COMMANDS_ZSH@\n", commands_zsh},
    {"@SETTINGS_ZSH@\n", settings_zsh},
};

int main(void) {
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        size_t i = 0;
        while (i < COUNT_OF(parts) && strcmp(line, parts[i].line) != 0)
            i++;
        if (i < COUNT_OF(parts))
            parts[i].write();
        else
            fputs(line, stdout);
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
