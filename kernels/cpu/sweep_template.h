/* A tile_scorer, NAMED(score_tile), for vectors of LANES floats. The includer also defines TARGET,
 * QUERY_GROUP (how many queries' sums fit the registers) and these NAMED() things:
 *   floats, bits    the vector types
 *   fused           a * b + c
 *   widen           loads LANES elements
 *   fold            adds a vector's quarters or halves into a quad
 * Each score takes the same steps whichever queries are beside it. `dtype` and `group` are
 * constants wherever a function is inlined. */

#define floats NAMED(floats)
#define bits NAMED(bits)

/* A row's last vector overlaps the one before, so `mask` clears the lanes that were counted. */
TARGET INLINE void NAMED(add_products)(ad_dtype dtype, int group, const char *rows, int64_t pitch,
                                       const float *const *queries, int64_t at, bits mask,
                                       floats sums[][ROW_GROUP]) {
    floats elements[ROW_GROUP];
    UNROLLED for (int r = 0; r < ROW_GROUP; r++) {
        elements[r] = (floats)((bits)NAMED(widen)(dtype, rows + r * pitch, at) & mask);
    }
    UNROLLED for (int q = 0; q < group; q++) {
        const floats query = (floats)((bits)NAMED(widen)(AD_FLOAT32, queries[q], at) & mask);
        UNROLLED for (int r = 0; r < ROW_GROUP; r++) {
            sums[q][r] = NAMED(fused)(elements[r], query, sums[q][r]);
        }
    }
}

/* Scores ROW_GROUP rows against `group` queries, and prefetches a line at each step. */
TARGET INLINE void NAMED(score_rows)(ad_dtype dtype, int group, const sweep_table *table,
                                     const char *rows, const float *const *queries, lookahead ahead,
                                     float *out) {
    const int64_t pitch = table->row_stride * element_bytes(dtype), depth = table->depth;
    floats sums[QUERY_GROUP][ROW_GROUP];
    UNROLLED for (int q = 0; q < group; q++) {
        UNROLLED for (int r = 0; r < ROW_GROUP; r++) {
            sums[q][r] = (floats){0};
        }
    }
    int64_t at = 0;
    for (; at + LANES <= depth; at += LANES) {
        UNROLLED for (int r = 0; r < ROW_GROUP; r++) {
            prefetch(ahead.next + r * ahead.pitch);
        }
        ahead.next += ahead.step;
        NAMED(add_products)(dtype, group, rows, pitch, queries, at, ~(bits){0}, sums);
    }
    if (at < depth) {
        bits mask;
        memcpy(&mask, &tail_masks[MAX_LANES - LANES + depth - at], sizeof mask);
        NAMED(add_products)(dtype, group, rows, pitch, queries, depth - LANES, mask, sums);
    }
    UNROLLED for (int q = 0; q < group; q++) {
        const quad totals = quad_totals(NAMED(fold)(sums[q][0]), NAMED(fold)(sums[q][1]),
                                        NAMED(fold)(sums[q][2]), NAMED(fold)(sums[q][3]));
        memcpy(out + (ptrdiff_t)q * TILE_ROWS, &totals, sizeof totals);
    }
}

/* For a table whose rows are contiguous. The groups of queries share the work of prefetching, so
 * that memory stays busy while the later ones find their rows in the cache. */
TARGET INLINE void NAMED(score_along)(ad_dtype dtype, const sweep_table *table, int64_t first,
                                      const float *const *queries, int count, score_tile *out) {
    const int64_t size = element_bytes(dtype), pitch = table->row_stride * size;
    const int64_t groups = divide_up(count, QUERY_GROUP), share = table->depth * size / groups;
    const int64_t distance = round_up(divide_up(PREFETCH_BYTES, table->depth * size), ROW_GROUP);
    const int64_t step = divide_up(LANES * size, groups);
    const bool in_order = groups == 1 && table->row_stride == table->depth; /* a little faster */
    for (int row = 0; row < TILE_ROWS; row += ROW_GROUP) {
        const char *rows = (const char *)table->data + (first + row) * pitch;
        lookahead ahead = {(uintptr_t)rows + distance * pitch, in_order ? step : pitch,
                           in_order ? ROW_GROUP * step : step};
        for (int q = 0; q < count; q += QUERY_GROUP, ahead.next += share) {
            float *to = &out->of[q][row];
            if (count - q == 1)
                NAMED(score_rows)(dtype, 1, table, rows, queries + q, ahead, to);
            else if (QUERY_GROUP > 2 && count - q == 2)
                NAMED(score_rows)(dtype, 2, table, rows, queries + q, ahead, to);
            else
                NAMED(score_rows)(dtype, QUERY_GROUP, table, rows, queries + q, ahead, to);
        }
    }
}

/* Adds `group` columns, from `at` on, to every sum of the tile. */
TARGET INLINE void NAMED(add_columns)(ad_dtype dtype, int group, const sweep_table *table,
                                      int64_t first, int64_t at, const float *const *queries,
                                      int count, score_tile *out) {
    const int64_t size = element_bytes(dtype), pitch = table->depth_stride * size;
    const char *columns = (const char *)table->data + at * pitch + first * size;
    for (int row = 0; row < TILE_ROWS; row += LANES) {
        floats elements[COLUMN_GROUP];
        UNROLLED for (int c = 0; c < group; c++) {
            elements[c] = NAMED(widen)(dtype, columns + c * pitch, row);
            prefetch((uintptr_t)columns + (c + group) * pitch + row * size);
        }
        for (int q = 0; q < count; q++) {
            floats sum = NAMED(widen)(AD_FLOAT32, out->of[q], row);
            UNROLLED for (int c = 0; c < group; c++) {
                /* Subtracting zeros spreads a number over the lanes, and changes none. */
                sum = NAMED(fused)(elements[c], queries[q][at + c] - (floats){0}, sum);
            }
            memcpy(&out->of[q][row], &sum, sizeof sum);
        }
    }
}

/* For a table whose columns are contiguous. */
TARGET INLINE void NAMED(score_across)(ad_dtype dtype, const sweep_table *table, int64_t first,
                                       const float *const *queries, int count, score_tile *out) {
    memset(out->of, 0, (size_t)count * sizeof out->of[0]);
    int64_t at = 0;
    for (; at + COLUMN_GROUP <= table->depth; at += COLUMN_GROUP)
        NAMED(add_columns)(dtype, COLUMN_GROUP, table, first, at, queries, count, out);
    for (; at < table->depth; at++)
        NAMED(add_columns)(dtype, 1, table, first, at, queries, count, out);
}

TARGET INLINE void NAMED(score_as)(ad_dtype dtype, const sweep_table *table, int64_t first,
                                   const float *const *queries, int count, score_tile *out) {
    if (table->depth_stride == 1)
        NAMED(score_along)(dtype, table, first, queries, count, out);
    else
        NAMED(score_across)(dtype, table, first, queries, count, out);
}

TARGET static void NAMED(score_tile)(const sweep_table *table, int64_t first,
                                     const float *const *queries, int count, score_tile *out) {
    const float *padded[SWEEP_MAX_QUERIES]; /* a group that is not full repeats the last query */
    for (int q = 0; q < SWEEP_MAX_QUERIES; q++)
        padded[q] = queries[min64(q, count - 1)];
    const sweep_table own = *table; /* which no store to `out` can change */
    switch (table->dtype) {
    case AD_FLOAT16: NAMED(score_as)(AD_FLOAT16, &own, first, padded, count, out); break;
    case AD_BFLOAT16: NAMED(score_as)(AD_BFLOAT16, &own, first, padded, count, out); break;
    default: NAMED(score_as)(AD_FLOAT32, &own, first, padded, count, out);
    }
}

#undef floats
#undef bits
#undef NAMED
#undef TARGET
#undef LANES
#undef QUERY_GROUP
