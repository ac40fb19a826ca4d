# Each fuzz_NAME.c is a target. Normally a seeded main drives it, as the test fuzz.NAME.
# tests/fuzz/run makes a build of its own, in which libFuzzer does.
option(ARRAYD_LIBFUZZER "Drive the fuzz targets with libFuzzer; needs Clang" OFF)

add_library(fuzz_harness STATIC choices.c rig.c script.c script_ops.c script_programs.c
                                ../deferred/deferred.c)
target_link_libraries(fuzz_harness PUBLIC daemon_core file_headers)
target_link_options(fuzz_harness PUBLIC LINKER:--wrap=device_open,--wrap=server_start
                    LINKER:--wrap=scratch_budget,--wrap=getpwnam_r)

if(ARRAYD_LIBFUZZER)
  foreach(library daemon_core wire system rules file_headers)
    target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link -fprofile-instr-generate
                                              -fcoverage-mapping)
  endforeach()
  # Tracing each comparison in the kernels' loops would take most of the time.
  target_compile_options(kernels_cpu PRIVATE -O1 -fsanitize-coverage=inline-8bit-counters,pc-table)
  target_link_options(fuzz_harness PUBLIC -fsanitize=fuzzer -fprofile-instr-generate)
  add_library(fuzz_driver OBJECT driver_libfuzzer.c)
else()
  add_library(fuzz_driver OBJECT driver_seeded.c)
endif()
target_link_libraries(fuzz_driver PUBLIC fuzz_harness)

function(add_fuzz_target name seeded_runs)
  add_executable(fuzz_${name} fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_driver)
  if(NOT ARRAYD_LIBFUZZER)
    file(GLOB regressions CONFIGURE_DEPENDS regressions/${name}/*)
    add_test(NAME fuzz.${name} COMMAND fuzz_${name} ${seeded_runs} ${regressions})
  endif()
endfunction()

add_fuzz_target(comparator 4000)
add_fuzz_target(frames 1500)
add_fuzz_target(npy 50000)
add_fuzz_target(requests 1500)
add_fuzz_target(safetensors 15000)
add_fuzz_target(stored 3000)
