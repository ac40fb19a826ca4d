#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Makes room for `wanted` items in an array; `items` is the address of its pointer. If memory runs
 * out it gives false, and the array is as it was. */
bool grow_to(void *items, int *capacity, int wanted, size_t item_bytes);
