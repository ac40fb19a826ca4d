add_library(test_support OBJECT test.c)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC PkgConfig::CHECK m)

add_library(sort_reference STATIC sort_reference.c)
target_include_directories(sort_reference PUBLIC . ${PROJECT_SOURCE_DIR}/client/include)
target_link_libraries(sort_reference PUBLIC PkgConfig::CHECK m)

add_library(sweep_reference STATIC sweep_reference.c)
target_link_libraries(sweep_reference PUBLIC sort_reference kernels_common)

add_library(test_daemon OBJECT daemon.c arrays.c)
target_link_libraries(test_daemon PUBLIC test_support arrayd_client)

