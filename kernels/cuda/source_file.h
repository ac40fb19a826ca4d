#pragma once

/* A file that the build embeds as text. A table of them ends with a NULL name. */
typedef struct source_file {
    const char *name; /* as an #include spells it */
    const char *text;
} source_file;

extern const source_file device_sources[]; /* kernels/cuda/device, and common/scalar.h */
