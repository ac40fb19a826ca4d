file(GLOB cpu_sources CONFIGURE_DEPENDS *.c)
add_library(kernels_cpu STATIC ${cpu_sources})
target_link_libraries(kernels_cpu PUBLIC kernels_common PkgConfig::OPENBLAS PRIVATE PkgConfig::UV)

# The loops are written for the vectoriser. Sanitizers defeat it, and -O3 would only slow the build.
if(NOT ARRAYD_SANITIZE)
  target_compile_options(kernels_cpu PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3> -fno-trapping-math)
endif()
# Clang takes INDEPENDENT as an order to vectorise, which a loop over fmod() cannot obey.
target_compile_options(kernels_cpu PRIVATE $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
