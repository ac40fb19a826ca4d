set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_subdirectory(support)
add_subdirectory(sim)
add_subdirectory(nvidia)
add_subdirectory(gpu)
add_subdirectory(unit)
add_subdirectory(e2e)
add_subdirectory(bench)
