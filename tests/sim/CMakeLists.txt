# The simulator: stand-ins for NVIDIA's libraries, under the very objects of the CUDA module. With
# this directory on LD_LIBRARY_PATH, a daemon started with --device cuda runs on it.
if(NOT TARGET cuda_objects OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_test(NAME sim.all COMMAND sh -c "echo 'Needs the CUDA headers and x86-64.'; exit 77")
  set_tests_properties(sim.all PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_BUILD_RPATH "")
set(cuda_includes $<TARGET_PROPERTY:cuda_objects,INTERFACE_SYSTEM_INCLUDE_DIRECTORIES>)

# Misaligned accesses fault on a GPU, so they are caught here in every build.
if(ARRAYD_SANITIZE)
  set(kernel_checks -fsanitize=alignment,${ARRAYD_SANITIZE} -fno-sanitize-recover=all -g1)
endif()
if(NOT ARRAYD_SANITIZE MATCHES undefined)
  list(APPEND kernel_checks -fsanitize=alignment -fsanitize-undefined-trap-on-error)
endif()
list(JOIN kernel_checks "\",\"" kernel_checks)

embed_text(sim_headers sim_device.h=${CMAKE_CURRENT_SOURCE_DIR}/device.h
           machine_abi.h=${CMAKE_CURRENT_SOURCE_DIR}/machine_abi.h)
file(GLOB library_sources CONFIGURE_DEPENDS lib/*.c)
add_library(sim_cuda SHARED ${library_sources} sim_headers.c)
set_target_properties(sim_cuda PROPERTIES C_VISIBILITY_PRESET default)
target_include_directories(sim_cuda PUBLIC . ${PROJECT_SOURCE_DIR}/kernels)
target_include_directories(sim_cuda SYSTEM PUBLIC ${cuda_includes})
target_link_libraries(sim_cuda PRIVATE PkgConfig::XXHASH Threads::Threads ${CMAKE_DL_LIBS} m)
set_source_files_properties(
  lib/nvrtc.c PROPERTIES COMPILE_DEFINITIONS
  "SIM_COMPILER=\"${CMAKE_C_COMPILER}\";SIM_CHECKS=\"${kernel_checks}\";SIM_CACHE=\"${CMAKE_CURRENT_BINARY_DIR}/kernels\"")

# With driver/ on LD_LIBRARY_PATH, a client that imports the daemon's memory gets these stand-ins too.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)
file(CREATE_LINK ../libsim_cuda.so ${CMAKE_CURRENT_BINARY_DIR}/driver/libcuda.so.1 SYMBOLIC)

# cuDNN is a library of its own, because the module loads it by name.
add_library(sim_cudnn SHARED cudnn.c)
target_link_libraries(sim_cudnn PRIVATE sim_cuda)
set_target_properties(sim_cudnn PROPERTIES OUTPUT_NAME cudnn_graph SOVERSION 9
                                           C_VISIBILITY_PRESET default)
foreach(part engines_precompiled engines_runtime_compiled heuristic)
  file(CREATE_LINK libcudnn_graph.so.9 ${CMAKE_CURRENT_BINARY_DIR}/libcudnn_${part}.so.9 SYMBOLIC)
endforeach()

# cub/*.c stands in for kernels/cuda/*.cu.
file(GLOB cub_sources CONFIGURE_DEPENDS cub/*.c)
add_library(sim_backend INTERFACE)
target_sources(sim_backend INTERFACE $<TARGET_OBJECTS:cuda_objects> ${cub_sources})
target_link_libraries(sim_backend INTERFACE cuda_objects sim_cuda)
add_dependencies(sim_backend sim_cudnn)

add_library(sim_module MODULE)
target_link_libraries(sim_module PRIVATE sim_backend)
set_target_properties(sim_module PROPERTIES OUTPUT_NAME arrayd-cuda)

# Each test_NAME.c drives the back end in its own process, once in each order of threads and blocks.
add_library(sim_fixture OBJECT fixture.c)
target_link_libraries(sim_fixture PUBLIC cuda_objects sim_cuda PkgConfig::CHECK)
target_include_directories(sim_fixture PUBLIC ../support)
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE "test_" "" name ${name})
  add_executable(sim_test_${name} ${source})
  target_link_libraries(sim_test_${name} PRIVATE test_support sort_reference sim_fixture sim_backend
                                                 kernels_cpu)
  foreach(order forward reverse)
    add_test(NAME sim.${name}.${order} COMMAND sim_test_${name})
    set_tests_properties(
      sim.${name}.${order}
      PROPERTIES ENVIRONMENT "ARRAYD_SIM_ORDER=${order};LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}")
  endforeach()
endforeach()
target_link_libraries(sim_test_sweep PRIVATE sweep_reference)
