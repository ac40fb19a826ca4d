if(NOT TARGET cuda_objects)
  return()
endif()

add_executable(gpu_probe probe.c)
target_link_libraries(gpu_probe PRIVATE cuda_objects nvidia_libraries)
set_target_properties(gpu_probe PROPERTIES LINKER_LANGUAGE C)

# Its answers mean nothing on the simulator, but no time on a GPU should go to a slip in it.
if(TARGET sim_backend)
  add_executable(sim_probe probe.c)
  target_link_libraries(sim_probe PRIVATE sim_backend)
  add_test(NAME sim.probe COMMAND sim_probe ${CMAKE_CURRENT_BINARY_DIR})
  set_tests_properties(sim.probe PROPERTIES ENVIRONMENT
                                            LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/sim)
endif()
