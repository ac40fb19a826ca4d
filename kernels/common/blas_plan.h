/* From strides to gemm's arguments. */
#pragma once

#include "plans.h"
#include "rules/desc.h"

/* Whether gemm can read this stack of matrices, which is not empty, where it lies. */
bool blas_takes(const array_desc *stack);

/* A batch axis, with each matrix's stride along it in elements. */
typedef struct blas_loop {
    int64_t length, a, b, c;
} blas_loop;

/* Plans c = a b for a dense c, where blas_takes() both operands and they have one dtype and the
 * same batch axes. Fills in all of *plan but its pointers and precision. One call takes the longest
 * batch axis; the caller must run the loops that remain, whose number is returned. */
int blas_plan(const array_desc *a, const array_desc *b, gemm_plan *plan, blas_loop *loops);
