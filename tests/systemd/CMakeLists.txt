add_executable(systemd_client client.c)
target_include_directories(systemd_client PRIVATE ..)
target_link_libraries(systemd_client PRIVATE arrayd_client)

add_test(NAME systemd.units COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR})
set_tests_properties(systemd.units PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
