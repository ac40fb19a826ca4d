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
  # Each suite would otherwise compile NumPy and pytest afresh, if the environment forbids caching.
  set_property(TEST python.${name} APPEND PROPERTY ENVIRONMENT PYTHONDONTWRITEBYTECODE=
               PYTHONPYCACHEPREFIX=${CMAKE_CURRENT_BINARY_DIR}/bytecode)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(suite ${suites})
  string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name ${suite})
  add_pytest(${name} cpu ${suite})
endforeach()
add_pytest(cuda cuda -m backend --ignore=xp)

# The suites in xp/ import the Python client. Each test_NAME.py is python.xp.NAME.
if(NOT TARGET python_core)
  return()
endif()

# A sanitised extension needs its runtime loaded first. The interpreter leaks on purpose at exit.
if(ARRAYD_SANITIZE MATCHES address)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(sanitizer_environment LD_PRELOAD=${runtime} LSAN_OPTIONS=detect_leaks=0)
endif()

function(add_client_pytest name backend)
  add_pytest(xp.${name} ${backend} ${ARGN})
  set_property(TEST python.xp.${name} APPEND PROPERTY ENVIRONMENT ${sanitizer_environment})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} xp/test_*.py)
foreach(suite ${suites})
  string(REGEX REPLACE "^xp/test_(.*)\\.py$" "\\1" name ${suite})
  add_client_pytest(${name} cpu ${suite})
endforeach()
add_client_pytest(deferred deferred -m backend xp)
add_client_pytest(cuda cuda -m backend xp)

# glibc has other vector functions for processors without AVX-512.
add_pytest(functions.avx2 cpu test_functions.py -k round_numbers)
set_property(TEST python.functions.avx2 APPEND
             PROPERTY ENVIRONMENT GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F,-AVX512DQ)
