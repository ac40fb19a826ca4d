/* The daemon's list of named arrays, taken a name at a time. */
#pragma once

#include "arrayd.h"

/* One name: a lone array, or the members of a group. */
typedef struct listed_name {
    const ad_entry *members;
    int count; /* 0 for none */
} listed_name;

typedef struct listing {
    ad_entry *entries; /* free() it */
    size_t count, next;
} listing;

bool listing_fetch(listing *list, ad_client *client);
listed_name listing_next(listing *list);
