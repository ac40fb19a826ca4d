/* A thin product multiplies a few queries by one long table, so reading the table is all its cost.
 * Descriptions alone decide whether a matmul is one. */
#pragma once

#include "rules/op.h"

#define THIN_MAX_QUERIES 8
#define THIN_MIN_ROWS 32768 /* fewer would leave much of a GPU idle */
#define THIN_MIN_DEPTH 32
#define THIN_MAX_DEPTH 4096

/* Which input of a checked node is the table of a thin product, or -1. Its rows are the ones that
 * meet the queries: those of `a`, or the columns of `b`. */
int thin_table_of(const op_node *node);
