add_library(deferred_module MODULE deferred.c)
target_link_libraries(deferred_module PRIVATE kernels_cpu)
target_include_directories(deferred_module SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
set_target_properties(deferred_module PROPERTIES OUTPUT_NAME arrayd-cuda
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
