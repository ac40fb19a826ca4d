/* Decisions drawn from a fuzzer's bytes. Once the bytes run out, every draw is 0. */
#pragma once

#include "arrayd.h"

typedef struct choices {
    const uint8_t *at, *end;
} choices;

bool choices_left(const choices *c);
int choose(choices *c, int count); /* below `count`, which is at most 256 */
bool rarely(choices *c);           /* one time in 32, and never once the bytes have run out */
void choose_bytes(choices *c, void *out, size_t bytes);

/* Nearly always in [low, high], and otherwise a number that is likely to overflow something. */
int64_t choose_number(choices *c, int low, int high);
double choose_real(choices *c);
ad_scalar choose_scalar(choices *c);
ad_dtype choose_dtype(choices *c); /* always valid */

/* Any amount of data from two choices, with ties, zeros or NaNs in some. */
void choose_data(choices *c, void *out, size_t bytes);

void fill_random(uint64_t seed, void *out, size_t bytes);
