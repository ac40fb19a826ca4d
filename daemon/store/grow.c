#include "store/grow.h"

#include <stdlib.h>
#include <string.h>

bool grow_to(void *items, int *capacity, int wanted, size_t item_bytes) {
    if (wanted <= *capacity) return true;
    int larger = *capacity ? *capacity : 16;
    while (larger < wanted)
        larger *= 2;
    void *moved;
    memcpy(&moved, items, sizeof moved);
    moved = reallocarray(moved, (size_t)larger, item_bytes);
    if (!moved) return false;
    memcpy(items, &moved, sizeof moved);
    *capacity = larger;
    return true;
}
