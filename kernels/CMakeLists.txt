file(GLOB common_sources CONFIGURE_DEPENDS common/*.c)
add_library(kernels_common STATIC ${common_sources})
target_include_directories(kernels_common PUBLIC .)
target_link_libraries(kernels_common PUBLIC system Threads::Threads)

add_subdirectory(cpu)
add_subdirectory(cuda)
