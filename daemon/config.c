/* The configuration file. inih parses it; the lines that it is given come from next_line(). */
#include <errno.h>
#include <ini.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "rules/text.h"
#include "settings.h"

#define BLANKS " \t"
#define UTF8_MARK "\xef\xbb\xbf"
#define MAX_LINE_BYTES 65536 /* with its comment */
#define MAX_SECTION_BYTES 48 /* inih would cut a longer one short, making it another user's */
#define PATH_BYTES_SHOWN 56

typedef struct reader {
    const char *path;
    FILE *file;
    int line;
    int given_at[MAX_SETTINGS]; /* the line that set each row, outside [user] sections */
    options *out;
    ad_error *err;
    int failed_at; /* the line of the mistake that `err` describes, or 0 */
} reader;

__attribute__((format(printf, 2, 3))) static bool complain(reader *r, const char *format, ...) {
    char cause[sizeof r->err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    const size_t length = strlen(r->path),
                 cut = length > PATH_BYTES_SHOWN ? length - PATH_BYTES_SHOWN : 0;
    error_set(r->err, AD_INVALID_ARGUMENT, "%s%s:%d: %s", cut ? "..." : "", r->path + cut, r->line,
              cause);
    r->failed_at = r->line;
    return false;
}

static short_text quoted(const char *text) {
    return name_text(text, strlen(text));
}

/* Reads up to a line's end, which is LF, CRLF or CR. False after the last line or a mistake. */
static bool read_line(reader *r, char *line) {
    size_t length = 0;
    int c;
    r->line++;
    while ((c = getc(r->file)) != EOF && c != '\n' && c != '\r') {
        if (c == '\0')
            return complain(r, "the file has a NUL byte, as UTF-16 does. Save it as UTF-8.");
        if (length == MAX_LINE_BYTES)
            return complain(r, "the line is longer than %d bytes.", MAX_LINE_BYTES);
        line[length++] = (char)c;
    }
    if (c == '\r' && (c = getc(r->file)) != '\n') ungetc(c, r->file);
    if (ferror(r->file)) return complain(r, "cannot read: %s.", errno_text(errno).text);
    line[length] = '\0';
    return c != EOF || length > 0;
}

/* inih would split a long comment into lines, take an indented key for more of the last value, and
 * ignore what follows a section's name. So it gets each line without indent or comment. */
static char *next_line(char *to, int room, void *context) {
    reader *r = context;
    char line[MAX_LINE_BYTES + 1], *start = line;
    if (r->failed_at || !read_line(r, line)) return NULL;
    if (strncmp(start, UTF8_MARK, strlen(UTF8_MARK)) == 0) start += strlen(UTF8_MARK);
    start += strspn(start, BLANKS);
    size_t length = strcspn(start, "#;");
    while (length > 0 && strchr(BLANKS, start[length - 1]))
        length--;
    start[length] = '\0';

    if (length + 3 > (size_t)room)
        complain(r, "%s is longer than any setting.", quoted(start).text);
    else if (start[0] == '[' && (strcspn(start, "]") != length - 1 || length > MAX_SECTION_BYTES))
        complain(r, "%s is not a [section] of at most %d bytes on a line of its own.",
                 quoted(start).text, MAX_SECTION_BYTES);
    snprintf(to, (size_t)room, "%s\n", start);
    return r->failed_at ? NULL : to;
}

static bool find_user(reader *r, const char *name, uid_t *user) {
    struct passwd entry, *found = NULL;
    char buffer[4096], *end;
    const unsigned long number = strtoul(name, &end, 10);
    *user = (uid_t)number;
    if (name[0] >= '0' && name[0] <= '9' && !*end && number == *user) return true;
    getpwnam_r(name, &entry, buffer, sizeof buffer, &found);
    if (!found) return complain(r, "this machine has no user %s.", quoted(name).text);
    *user = found->pw_uid;
    return true;
}

static amounts *quota_of(reader *r, const char *name) {
    options *out = r->out;
    uid_t user;
    if (!find_user(r, name, &user)) return NULL;
    for (size_t i = 0; i < out->user_count; i++)
        if (out->users[i].user == user) return &out->users[i].quota;
    user_quota *grown = reallocarray(out->users, out->user_count + 1, sizeof *grown);
    if (!grown) {
        complain(r, "memory ran out.");
        return NULL;
    }
    out->users = grown;
    grown[out->user_count] = (user_quota){user};
    return &grown[out->user_count++].quota;
}

static const setting *find_setting(reader *r, const char *section, const char *key) {
    const setting *elsewhere = NULL;
    bool section_exists = false;
    for (const setting *s = setting_table; s < setting_table + setting_count; s++) {
        if (!s->section) continue;
        const bool here = strcasecmp(s->section, section) == 0;
        if (strcasecmp(s->key, key) == 0) elsewhere = s;
        if (here && elsewhere == s) return s;
        section_exists |= here;
    }
    if (!section_exists && *section)
        complain(r, "%s is in %s, which is not [daemon], [limits], [quota] or [user NAME].",
                 quoted(key).text, quoted(section).text);
    else if (elsewhere)
        complain(r, "%s belongs under [%s].", quoted(key).text, elsewhere->section);
    else
        complain(r, "%s is not a setting; 'arrayd --help' lists them.", quoted(key).text);
    return NULL;
}

/* Where the value goes, unless it has been given already. */
static void *field_for(reader *r, const setting *s, const char *user) {
    if (!user) {
        int *given_at = &r->given_at[s - setting_table];
        if (*given_at) complain(r, "'%s' was set on line %d already.", s->key, *given_at);
        *given_at = r->line;
        return r->failed_at ? NULL : (char *)r->out + s->offset;
    }
    amounts *quota = quota_of(r, user);
    if (!quota) return NULL;
    uint64_t *amount = &quota->of[(s->offset - offsetof(options, quota)) / sizeof *amount];
    if (*amount) complain(r, "'%s' was set for the user %s already.", s->key, quoted(user).text);
    return r->failed_at ? NULL : amount;
}

static int on_setting(void *context, const char *section, const char *key, const char *value) {
    reader *r = context;
    const bool is_user = strncasecmp(section, "user ", 5) == 0;
    const setting *s = find_setting(r, is_user ? "quota" : section, key);
    void *field =
        s ? field_for(r, s, is_user ? section + 4 + strspn(section + 4, BLANKS) : NULL) : NULL;
    return field &&
           (s->kind->parse(value, field) || complain(r, "'%s' is %s, and must be %s.", s->key,
                                                     quoted(value).text, s->kind->expected));
}

ad_status config_read(const char *path, options *out, ad_error *err) {
    reader r = {.path = path, .file = fopen(path, "re"), .out = out, .err = err};
    if (!r.file)
        return fail(err, AD_INVALID_ARGUMENT, "cannot read %.140s: %s.", path,
                    errno_text(errno).text);
    const int first_bad = ini_parse_stream(next_line, &r, on_setting, &r);
    fclose(r.file);
    if (first_bad < 0) return fail_memory(err);
    if (first_bad > 0 && first_bad != r.failed_at) {
        r.line = first_bad;
        complain(&r, "this is not 'key = value', a [section] or a comment.");
    }
    return r.failed_at ? AD_INVALID_ARGUMENT : AD_OK;
}
