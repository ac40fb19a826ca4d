# Each test_NAME.c is one executable and one ctest test, unit.NAME.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE "test_" "" name ${name})
  add_executable(unit_${name} ${source})
  target_link_libraries(unit_${name} PRIVATE test_support wire kernels_cpu)
  add_test(NAME unit.${name} COMMAND unit_${name})
endforeach()

target_link_libraries(unit_cpu_ordering PRIVATE sort_reference)
target_link_libraries(unit_cpu_sweep PRIVATE sweep_reference)
target_include_directories(unit_comparator PRIVATE ${PROJECT_SOURCE_DIR}/daemon)
target_sources(unit_comparator PRIVATE ${PROJECT_SOURCE_DIR}/daemon/ops/comparator.c
                                       ${PROJECT_SOURCE_DIR}/daemon/ops/sort_order.c)
target_link_libraries(unit_npy PRIVATE file_headers)
target_link_libraries(unit_pass PRIVATE daemon_core)
