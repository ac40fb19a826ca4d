#include "accounts.h"

#include "command.h"
#include "report.h"

#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>

static account_name name_or_number(const char *name, uint32_t number) {
    account_name result;
    if (name)
        snprintf(result.text, sizeof result.text, "%s", make_printable(name).text);
    else
        snprintf(result.text, sizeof result.text, "%" PRIu32, number);
    return result;
}

account_name user_name(uint32_t user) {
    const struct passwd *entry = getpwuid(user);
    return name_or_number(entry ? entry->pw_name : NULL, user);
}

account_name group_name(uint32_t group) {
    const struct group *entry = getgrgid(group);
    return name_or_number(entry ? entry->gr_name : NULL, group);
}

static bool parse_id(const char *text, uint32_t *id) {
    int64_t number;
    const bool found = scan_integer(&text, &number) && !*text;
    *id = (uint32_t)number;
    return found && *id == number;
}

bool find_user(const char *text, uint32_t *user) {
    if (parse_id(text, user)) return true;
    const struct passwd *entry = getpwnam(text);
    if (entry) *user = entry->pw_uid;
    return entry != NULL;
}

bool find_group(const char *text, uint32_t *group) {
    if (parse_id(text, group)) return true;
    const struct group *entry = getgrnam(text);
    if (entry) *group = entry->gr_gid;
    return entry != NULL;
}
