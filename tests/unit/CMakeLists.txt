# Each test_NAME.c is one executable and one ctest test, unit.NAME.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE "test_" "" name ${name})
  add_executable(unit_${name} ${source})
  target_link_libraries(unit_${name} PRIVATE test_support kernels_cpu)
  add_test(NAME unit.${name} COMMAND unit_${name})
endforeach()
