# pytest suites that drive the built programs from outside. Each test_NAME.py is the ctest test
# python.NAME; python.cuda runs the cases marked `backend` again on a GPU.
set(venv ${CMAKE_CURRENT_BINARY_DIR}/venv)
add_test(NAME python.venv COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-venv ${venv}
                                  ${CMAKE_CURRENT_SOURCE_DIR}/requirements.txt)
set_tests_properties(python.venv PROPERTIES FIXTURES_SETUP python_venv)

add_executable(placement_probe placement_probe.c)
target_link_libraries(placement_probe PRIVATE arrayd_client)

add_executable(spawn_probe spawn_probe.c)
target_link_libraries(spawn_probe PRIVATE arrayd_client Threads::Threads)
if(TARGET sim_module)
  add_library(nvtx_recorder MODULE nvtx_recorder.c)
  target_include_directories(nvtx_recorder SYSTEM PRIVATE
                             $<TARGET_PROPERTY:cuda_objects,INTERFACE_SYSTEM_INCLUDE_DIRECTORIES>)
  set_target_properties(nvtx_recorder PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

function(add_pytest name backend)
  add_test(NAME python.${name} COMMAND ${venv}/bin/python -m pytest ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python.${name} PROPERTIES
    FIXTURES_REQUIRED python_venv
    SKIP_RETURN_CODE 77
    TIMEOUT 900
    ENVIRONMENT "ARRAYD_BUILD_DIR=${PROJECT_BINARY_DIR};ARRAYD_TEST_BACKEND=${backend}")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(suite ${suites})
  string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name ${suite})
  add_pytest(${name} cpu ${suite})
endforeach()
add_pytest(cuda cuda -m backend)
