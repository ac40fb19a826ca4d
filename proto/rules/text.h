/* Users' text: what counts as printable, and what makes a name. */
#pragma once

#include "rules/error.h"

/* Replaces each byte that is not part of a printable UTF-8 character with '?', so that the text is
 * one valid line wherever it is written. */
void text_make_printable(char *text);

/* Refuses a name that is empty, too long, or not printable UTF-8. `what` starts the message. */
ad_status name_check(const char *what, const void *name, size_t length, ad_error *err);

ad_status member_count_check(int64_t count, ad_error *err); /* of a published group */

/* A name for a message: quoted, printable, and cut short if it is long. */
short_text name_text(const void *name, size_t length);
