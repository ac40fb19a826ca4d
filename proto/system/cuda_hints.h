/* What to do when a part of CUDA is missing, which depends on how arrayd was installed. */
#pragma once

#include <string.h>

#define CUDA_MODULE "libarrayd-cuda.so" /* found through the RUNPATH of arrayd and arrayctl */

#ifdef ARRAYD_WHEEL
#define OR_USE_CPU "or put device=cpu under [daemon] in ~/.config/arrayd/arrayd.conf."
#define HINT_NO_MODULE                                                               \
    "This wheel was built without CUDA. Reinstall 'arrayd[cuda]' from source, with " \
    "ARRAYD_TOOLKIT=pypi set."
#define HINT_NO_CUDA "Run pip install 'arrayd[cuda]', " OR_USE_CPU
#define HINT_NO_CUDNN "Run pip install 'arrayd[cuda]' and restart arrayd."
#define HINT_NO_PACKAGE "Run pip install 'arrayd[cuda]', or install NVIDIA's package %s."
#else
#define OR_USE_CPU "or run on the CPU with --device cpu."
#define HINT_NO_MODULE "Install CUDA 13 and build arrayd again, " OR_USE_CPU
#define HINT_NO_CUDA "Install CUDA 13's libraries, " OR_USE_CPU
#define HINT_NO_CUDNN "Install it and restart arrayd."
#define HINT_NO_PACKAGE \
    "Install NVIDIA's package %s, or add its directory to /etc/ld.so.conf.d and run ldconfig."
#endif

/* `why` is from dlerror(), which begins with the file that was not found. */
static inline const char *module_hint(const char *why) {
    return strncmp(why, CUDA_MODULE ":", strlen(CUDA_MODULE ":")) == 0 ? HINT_NO_MODULE
                                                                       : HINT_NO_CUDA;
}
