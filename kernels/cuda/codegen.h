/* Expressions as device code. The text depends on the instructions alone, and is made of names from
 * the function table and numbers, so nothing that a client wrote reaches the compiler. */
#pragma once

#include <stdio.h>

#include "cuda/device/constant_slot.h"
#include "rules/expr.h"

/* Writes `DEVICE R name(T0 in0, T1 in1, ..., const constant_slot *constants)`, which returns the
 * value of the last instruction. It takes `input_count` inputs, whether or not it reads them. */
void codegen_function(FILE *out, const char *name, const instruction *code, int count,
                      const ad_dtype *input_dtypes, int input_count);

/* How many slots that function reads: at most EXPR_MAX_CONSTANTS. Parameters may take 32,764 bytes,
 * so a struct can end in that many, and the kernel declare only those that it needs. */
int codegen_constant_count(const instruction *code, int count);

void codegen_constants(const expression *e, constant_slot *slots);
