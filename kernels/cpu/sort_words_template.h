/* The word_ops for one `word`, with names made by NAME(). sort_words.c includes it for each. */

VECTORISED static key_range NAME(range)(const void *words, int64_t count) {
    const word *w = words;
    word low = (word)-1, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = w[i] < low ? w[i] : low;
        high = w[i] > high ? w[i] : high;
    }
    return (key_range){low, high};
}

INLINE int64_t NAME(count_within)(const word *w, int64_t count, word low, word width) {
    word found = 0;
    for (int64_t i = 0; i < count; i++)
        found += (word)(w[i] - low) <= width;
    return (int64_t)found;
}

VECTORISED static int64_t NAME(count_at_most)(const void *words, int64_t count, uint64_t pivot) {
    return NAME(count_within)(words, count, 0, (word)pivot);
}

VECTORISED static key_split NAME(split)(const void *words, int64_t count, uint64_t pivot) {
    const word *w = words;
    word at_most = 0, below = 0, above = (word)-1;
    for (int64_t i = 0; i < count; i++) {
        const word is_low = -(word)(w[i] <= (word)pivot);
        const word if_low = w[i] & is_low, if_high = w[i] | is_low;
        at_most -= is_low;
        below = if_low > below ? if_low : below;
        above = if_high < above ? if_high : above;
    }
    return (key_split){(int64_t)at_most, below, above};
}

VECTORISED static void NAME(fold_lowest)(const void *words, int64_t count, int64_t groups,
                                         void *out) {
    const word *restrict w = words;
    word *restrict lowest = out;
    memcpy(lowest, w, (size_t)groups * sizeof(word));
    for (int64_t first = groups; first < count; first += groups)
        for (int64_t g = 0; g < min64(groups, count - first); g++)
            lowest[g] = w[first + g] < lowest[g] ? w[first + g] : lowest[g];
}

VECTORISED static int64_t NAME(find_at_most)(const void *words, int64_t count, uint64_t pivot,
                                             uint32_t *positions) {
    const word *w = words;
    int64_t found = 0;
    for (int64_t first = 0; first < count; first += GROUP_LENGTH) {
        const int64_t end = min64(first + GROUP_LENGTH, count);
        if (NAME(count_within)(w + first, end - first, 0, (word)pivot) == 0) continue;
        for (int64_t i = first; i < end; i++) {
            positions[found] = (uint32_t)i;
            found += w[i] <= (word)pivot;
        }
    }
    return found;
}

VECTORISED static void NAME(count_cells)(const void *words, int64_t count, const key_cells *cells,
                                         uint32_t *restrict counts) {
    const word *w = words;
    const word low = (word)cells->range.low, width = (word)cells->range.high - low;
    const int shift = cells->shift;
    for (int64_t first = 0; first < count; first += GROUP_LENGTH) {
        const int64_t end = min64(first + GROUP_LENGTH, count);
        if (NAME(count_within)(w + first, end - first, low, width) == 0) continue;
        for (int64_t i = first; i < end; i++)
            if ((word)(w[i] - low) <= width) counts[(word)(w[i] - low) >> shift]++;
    }
}

VECTORISED static void NAME(find_cells)(const void *words, int64_t count, const key_cells *cells,
                                        uint16_t *restrict out) {
    const word *w = words;
    const word low = (word)cells->range.low, width = (word)cells->range.high - low;
    const int shift = cells->shift;
    for (int64_t i = 0; i < count; i++) {
        const word offset = w[i] - low;
        out[i] = (uint16_t)((offset < width ? offset : width) >> shift);
    }
}

VECTORISED static void NAME(tag)(const void *words, int64_t count, const key_cells *cells,
                                 uint64_t *restrict out) {
    const word *w = words;
    const uint64_t low = cells->range.low;
    const int shift = cells->shift;
    for (int64_t i = 0; i < count; i++)
        out[i] = (w[i] - low) >> shift << POSITION_BITS | (uint64_t)i;
}

/* ---- Radix sort ----------------------------------------------------------------------------- */

static void NAME(insertion_sort)(word *w, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        const word x = w[i];
        int64_t at = i;
        for (; at > 0 && w[at - 1] > x; at--)
            w[at] = w[at - 1];
        w[at] = x;
    }
}

/* `passes` is a constant at each call, so that the loop over digits unrolls. */
INLINE void NAME(count_digits)(const word *w, int64_t count, word base, radix_passes plan,
                               int passes, uint32_t counts[restrict][1 << MAX_DIGIT_BITS]) {
    const word mask = ((word)1 << plan.digit_bits) - 1;
    for (int64_t i = 0; i < count; i++) {
        word digits = (word)(w[i] - base) >> plan.low_bit;
        for (int pass = 0; pass < passes; pass++, digits >>= plan.digit_bits)
            counts[pass][digits & mask]++;
    }
}

/* Not inlined, so that its counts are off the stack when its caller recurses. */
VECTORISED static void NAME(run_passes)(word *words, int64_t count, word base, radix_passes plan,
                                        word *spare) {
    const word mask = ((word)1 << plan.digit_bits) - 1;
    uint32_t counts[MAX_PASSES][1 << MAX_DIGIT_BITS];
    for (int pass = 0; pass < plan.count; pass++)
        memset(counts[pass], 0, sizeof(uint32_t) << plan.digit_bits);
    switch (plan.count) {
    case 1: NAME(count_digits)(words, count, base, plan, 1, counts); break;
    case 2: NAME(count_digits)(words, count, base, plan, 2, counts); break;
    case 3: NAME(count_digits)(words, count, base, plan, 3, counts); break;
    default: NAME(count_digits)(words, count, base, plan, MAX_PASSES, counts); break;
    }

    word *from = words, *to = spare;
    for (int pass = 0; pass < plan.count; pass++) {
        uint32_t *next = counts[pass], total = 0;
        for (word digit = 0; digit <= mask; digit++) {
            total += next[digit];
            next[digit] = total - next[digit];
        }
        const int shift = plan.low_bit + pass * plan.digit_bits;
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++) {
            const word x = from[i];
            to[next[(word)(x - base) >> shift & mask]++] = x;
        }
        word *const sorted = to;
        to = from;
        from = sorted;
    }
    if (from != words) memcpy(words, from, (size_t)count * sizeof(word));
}

/* Each level of recursion has at least 10 bits fewer to sort. */
static void NAME(sort)(void *words, int64_t count, int low_bit, bool uneven, void *spare) {
    word *w = words;
    if (count <= INSERTION_LENGTH) {
        NAME(insertion_sort)(w, count);
        return;
    }
    const key_range range = NAME(range)(w, count);
    const word base = (word)(range.low >> low_bit << low_bit);
    const int high_bit = bit_length(range.high - base);
    if (high_bit <= low_bit) return;
    const radix_passes plan = plan_passes(count, low_bit, high_bit, uneven);
    NAME(run_passes)(w, count, base, plan, spare);
    if (plan.low_bit == low_bit) return;

    /* Words can still be out of order within a run that shares the sorted bits. */
    for (int64_t i = 1; i < count; i++) {
        if (w[i - 1] <= w[i]) continue;
        const word prefix = (word)(w[i] - base) >> plan.low_bit;
        int64_t first = i - 1;
        while (first > 0 && (word)(w[first - 1] - base) >> plan.low_bit == prefix)
            first--;
        while (i + 1 < count && (word)(w[i + 1] - base) >> plan.low_bit == prefix)
            i++;
        NAME(sort)(w + first, i + 1 - first, low_bit, false, spare);
    }
}

/* ---- Short rows ----------------------------------------------------------------------------- */

#define LANES ((int64_t)(LANE_BYTES / sizeof(word)))

INLINE void NAME(exchange)(word *restrict low, word *restrict high) {
#pragma GCC unroll 1
    for (int lane = 0; lane < LANES; lane++) {
        const word a = low[lane], b = high[lane];
        low[lane] = a < b ? a : b;
        high[lane] = a < b ? b : a;
    }
}

VECTORISED static void NAME(sort_by_network)(void *words, int64_t rows, int64_t length,
                                             const sorting_network *network, void *spare) {
    word *restrict columns = spare;
    const struct exchange *const end = network->exchanges + network->size;
    for (int64_t first = 0; first < rows; first += LANES) {
        word *row[LANES]; /* surplus lanes repeat the last row */
        for (int lane = 0; lane < LANES; lane++)
            row[lane] = (word *)words + min64(first + lane, rows - 1) * length;
        for (int64_t i = 0; i < length; i++)
            for (int lane = 0; lane < LANES; lane++)
                columns[i * LANES + lane] = row[lane][i];
        for (const struct exchange *x = network->exchanges; x < end; x++)
            NAME(exchange)(columns + x->low * LANES, columns + x->high * LANES);
        for (int lane = 0; lane < LANES; lane++)
            for (int64_t i = 0; i < length; i++)
                row[lane][i] = columns[i * LANES + lane];
    }
}

#undef LANES

const word_ops NAME(words) = {.bytes = sizeof(word),
                              .range = NAME(range),
                              .count_at_most = NAME(count_at_most),
                              .split = NAME(split),
                              .fold_lowest = NAME(fold_lowest),
                              .find_at_most = NAME(find_at_most),
                              .count_cells = NAME(count_cells),
                              .find_cells = NAME(find_cells),
                              .tag = NAME(tag),
                              .sort = NAME(sort),
                              .sort_by_network = NAME(sort_by_network)};
