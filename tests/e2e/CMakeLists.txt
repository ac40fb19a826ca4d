# Each test_NAME.c runs on every back end, as e2e.BACKEND.NAME. A file whose first line ends in
# "Back ends: a, b. */" runs on those alone.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
file(GLOB helpers CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM helpers ${sources})
add_library(e2e_helpers STATIC ${helpers})
target_link_libraries(e2e_helpers PUBLIC test_daemon wire)
configure_file(format1.bin . COPYONLY)

foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE "test_" "" name ${name})
  add_executable(e2e_${name} ${source})
  target_include_directories(e2e_${name} PRIVATE ..)
  target_link_libraries(e2e_${name} PRIVATE e2e_helpers test_daemon test_support sort_reference
                                            Threads::Threads)
  add_dependencies(e2e_${name} arrayd deferred_module)
  if(TARGET sim_module)
    add_dependencies(e2e_${name} sim_module)
  endif()

  set(backends cpu deferred sim cuda)
  file(STRINGS ${source} first_line LIMIT_COUNT 1)
  if(first_line MATCHES "Back ends: ([a-z, ]+)\\.")
    string(REPLACE ", " ";" backends ${CMAKE_MATCH_1})
  endif()
  foreach(backend ${backends})
    add_test(NAME e2e.${backend}.${name} COMMAND e2e_${name})
    set_tests_properties(e2e.${backend}.${name} PROPERTIES SKIP_RETURN_CODE 77
                         ENVIRONMENT ARRAYD_TEST_BACKEND=${backend})
  endforeach()
endforeach()

# These kernels share the most between threads, so they also run with threads and blocks reversed.
add_test(NAME e2e.sim.index_kernels.reverse COMMAND e2e_index_kernels)
add_test(NAME e2e.sim.sort_kernels.reverse COMMAND e2e_sort_kernels)
set_tests_properties(
  e2e.sim.index_kernels.reverse e2e.sim.sort_kernels.reverse
  PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "ARRAYD_TEST_BACKEND=sim;ARRAYD_SIM_ORDER=reverse")

# The simulator takes seconds for each search of even the smallest table.
add_test(NAME e2e.sim.search COMMAND e2e_search)
set_tests_properties(
  e2e.sim.search PROPERTIES SKIP_RETURN_CODE 77
  ENVIRONMENT "ARRAYD_TEST_BACKEND=sim;CK_RUN_CASE=a_graph_searches_between_its_other_ops")

add_dependencies(e2e_examples frame_ring search_workers sensor_analysis)
target_include_directories(e2e_random PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
