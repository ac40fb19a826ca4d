/* Unix users and groups, by name and by number. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct account_name {
    char text[64]; /* printable; the number, for an account with no name */
} account_name;

account_name user_name(uint32_t user);
account_name group_name(uint32_t group);

/* `text` is a number or a name. These report nothing. */
bool find_user(const char *text, uint32_t *user);
bool find_group(const char *text, uint32_t *group);
