/* The course of a command that computes one file from others. */
#pragma once

#include "array_file.h"

#define JOB_MAX_INPUTS 3

typedef struct job {
    const char *socket; /* or NULL */
    const char *output_path;
    const char *input_paths[JOB_MAX_INPUTS]; /* in the op's operand order; NULL after the last */
    const void *settings;                    /* for the two functions below */

    /* Holds the settings against the headers, before any data moves. May be NULL. */
    bool (*check)(const input *inputs, const void *settings);
    /* Returns NULL with ad_last_error() set. Absent operands are NULL. The job frees all arrays. */
    ad_array *(*compute)(ad_array *const *operands, const void *settings);
} job;

/* Returns the exit status. */
int job_run(const job *j);
