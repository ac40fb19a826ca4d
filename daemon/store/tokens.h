/* Tokens: unguessable, single-use tickets that hold a storage until another tenant attaches it.
 * Any tenant's thread may call these. */
#pragma once

#include "store/handles.h"

typedef struct tokens tokens;

tokens *tokens_create(void); /* NULL if memory runs out */
void tokens_destroy(tenant *janitor);

/* `seconds` is 0 for the default, and `linger` for a token that takes no notice of `t` closing. The
 * token costs the sender's user one handle. */
ad_status token_issue(tenant *t, const handle *h, bool writable, uint32_t seconds, uint32_t linger,
                      ad_token *out, ad_error *err);

/* Uses the token up, and gives its array to the empty handle `into`. */
ad_status token_redeem(tenant *t, const void *text, size_t length, handle *into, ad_error *err);

void tokens_outlive(tenant *sender); /* it is closing, so its tokens begin to linger */
void tokens_expire(tenant *janitor);
