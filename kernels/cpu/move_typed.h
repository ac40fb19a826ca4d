/* move.c includes this once for each element size, SIZE. It defines move1(), move2() and so on. */

#define WORD PASTE(word, SIZE)
#define TYPED(name) PASTE(name, SIZE)
#define LANES (16 / SIZE)

/* Callers pass constants where they can, and the vectoriser makes shuffles of those strides. */
INLINE void TYPED(move_rows)(matrix_move m, int64_t to_col, int64_t from_col) {
    for (int64_t row = 0; row < m.rows; row++) {
        WORD *restrict to = (WORD *)m.to + row * m.to_row;
        const WORD *restrict from = (const WORD *)m.from + row * m.from_row;
        INDEPENDENT for (int64_t col = 0; col < m.cols; col++) {
            to[col * to_col] = from[col * from_col];
        }
    }
}

/* Planes to pixels. */
INLINE void TYPED(interleave)(matrix_move m, int planes) {
    WORD *restrict to = m.to;
    const WORD *restrict from = m.from;
    INDEPENDENT for (int64_t pixel = 0; pixel < m.rows; pixel++) {
        for (int plane = 0; plane < planes; plane++)
            to[pixel * planes + plane] = from[plane * m.from_col + pixel];
    }
}

/* Pixels to planes. */
INLINE void TYPED(separate)(matrix_move m, int planes) {
    WORD *restrict to = m.to;
    const WORD *restrict from = m.from;
    INDEPENDENT for (int64_t pixel = 0; pixel < m.cols; pixel++) {
        for (int plane = 0; plane < planes; plane++)
            to[plane * m.to_row + pixel] = from[pixel * planes + plane];
    }
}

/* RGB to BGR. */
INLINE void TYPED(reverse_pixels)(matrix_move m, int planes) {
    WORD *restrict to = m.to;
    const WORD *restrict from = (const WORD *)m.from - (planes - 1);
    INDEPENDENT for (int64_t pixel = 0; pixel < m.rows; pixel++) {
        for (int plane = 0; plane < planes; plane++)
            to[pixel * planes + plane] = from[pixel * planes + planes - 1 - plane];
    }
}

/* Interleaving the two halves of a square log2(LANES) times over transposes it. */
INLINE void TYPED(transpose_square)(WORD *to, int64_t to_row, const WORD *from, int64_t from_col) {
#if SIZE == 16
    (void)to_row, (void)from_col;
    *to = *from;
#else
    typedef WORD __attribute__((vector_size(16))) vector;
    vector now[LANES], next[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) memcpy(&now[i], from + i * from_col, 16);
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        UNROLLED for (int64_t i = 0; i < LANES / 2; i++) {
            next[2 * i] = SHUFFLE(now[i], now[i + LANES / 2], TYPED(LOW_LANES));
            next[2 * i + 1] = SHUFFLE(now[i], now[i + LANES / 2], TYPED(HIGH_LANES));
        }
        UNROLLED for (int i = 0; i < LANES; i++) now[i] = next[i];
    }
    UNROLLED for (int i = 0; i < LANES; i++) memcpy(to + i * to_row, &now[i], 16);
#endif
}

/* Needs at least LANES rows and columns: the last square each way overlaps the one before. */
VECTORISED static void TYPED(transpose)(WORD *to, int64_t to_row, const WORD *from,
                                        int64_t from_col, int64_t rows, int64_t cols) {
    for (int64_t c = 0; c < cols; c += LANES) {
        const int64_t col = min64(c, cols - LANES);
        for (int64_t r = 0; r < rows; r += LANES) {
            const int64_t row = min64(r, rows - LANES);
            TYPED(transpose_square)
            (to + row * to_row + col, to_row, from + col * from_col + row, from_col);
        }
    }
}

/* Rows that lie a power of two apart evict each other from L1. Going through a compact stage, each
 * cache line on either side is finished before the next is touched. */
static void TYPED(transpose_staged)(const matrix_move *m) {
    enum { COLS = SIZE <= 2 ? 128 : 256 / SIZE, ROWS = STAGE_BYTES / SIZE / COLS };
    _Alignas(64) WORD stage[ROWS * COLS];
    for (int64_t r = 0; r < m->rows; r += ROWS) {
        const int64_t row = min64(r, m->rows - LANES), rows = min64(ROWS, m->rows - row);
        for (int64_t c = 0; c < m->cols; c += COLS) {
            const int64_t col = min64(c, m->cols - LANES), cols = min64(COLS, m->cols - col);
            const WORD *from = (const WORD *)m->from + col * m->from_col + row;
            TYPED(transpose)(stage, COLS, from, m->from_col, rows, cols);
            for (int64_t i = 0; i < rows; i++)
                memcpy((WORD *)m->to + (row + i) * m->to_row + col, stage + i * COLS,
                       (size_t)cols * SIZE);
        }
    }
}

/* For a source whose columns are contiguous. Returns false if no special loop suits the shape. */
INLINE bool TYPED(move_crosswise)(matrix_move m) {
    const int64_t interleaved = m.to_row == m.cols ? m.cols : 0;
    const int64_t separated = m.from_col == m.rows ? m.rows : 0;
    if (interleaved == 2)
        TYPED(interleave)(m, 2);
    else if (interleaved == 3)
        TYPED(interleave)(m, 3);
    else if (interleaved == 4 && LANES > 4)
        TYPED(interleave)(m, 4);
    else if (separated == 2)
        TYPED(separate)(m, 2);
    else if (separated == 3)
        TYPED(separate)(m, 3);
    else if (separated == 4 && LANES > 4)
        TYPED(separate)(m, 4);
    else if (m.rows < LANES || m.cols < LANES)
        return false;
    else if (m.rows <= SHORT_AXIS || m.to_row * SIZE <= 256)
        TYPED(transpose)(m.to, m.to_row, m.from, m.from_col, m.rows, m.cols);
    else
        TYPED(transpose_staged)(&m);
    return true;
}

VECTORISED static void TYPED(move)(const matrix_move *move) {
    matrix_move m = *move;
    if (m.to_col == 1 && m.from_row == 1 && m.from_col != 0 && TYPED(move_crosswise)(m)) return;
    if (m.cols == 3 && m.to_row == 3 && m.from_row == 3 && m.to_col == 1 && m.from_col == -1) {
        TYPED(reverse_pixels)(m, 3);
        return;
    }
    if (m.cols < SHORT_AXIS && m.cols * SIZE < 32 && m.rows > m.cols)
        m = (matrix_move){m.to, m.from, m.cols, m.rows, m.to_col, m.to_row, m.from_col, m.from_row};

    if (m.to_col == 1 && m.from_col == 1) {
        for (int64_t row = 0; row < m.rows; row++)
            memcpy((WORD *)m.to + row * m.to_row, (const WORD *)m.from + row * m.from_row,
                   (size_t)m.cols * SIZE);
    } else if (m.to_col == 1 && m.from_col == 0) {
        TYPED(move_rows)(m, 1, 0);
    } else if (m.to_col == 1 && m.from_col == -1) {
        TYPED(move_rows)(m, 1, -1);
    } else if (m.to_col == 1 && m.from_col == 2) {
        TYPED(move_rows)(m, 1, 2);
    } else {
        TYPED(move_rows)(m, m.to_col, m.from_col);
    }
}

#undef LANES
#undef TYPED
#undef WORD
#undef SIZE
