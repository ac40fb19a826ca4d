# The CUDA module. Its C sources are compiled once, as cuda_objects, and linked both here, against
# NVIDIA's libraries, and in tests/sim, against the simulator.
if(NOT ARRAYD_CUDA)
  message(STATUS "CUDA module: not built, because ARRAYD_CUDA is ${ARRAYD_CUDA}")
  return()
endif()

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
endif()
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  set(obstacle "no CUDA toolkit was found (put nvcc on PATH, or set CUDAToolkit_ROOT)")
elseif(CUDAToolkit_VERSION VERSION_LESS 13.0)
  set(obstacle "CUDA ${CUDAToolkit_VERSION} is older than 13.0")
elseif(NOT TARGET CUDA::cublasLt OR NOT TARGET CUDA::nvrtc)
  set(obstacle "the CUDA toolkit lacks cuBLAS or NVRTC")
elseif(NOT CUDNN_INCLUDE_DIR)
  set(obstacle "cuDNN 9's headers were not found (install them, or set CUDNN_INCLUDE_DIR)")
endif()
if(obstacle AND ARRAYD_CUDA STREQUAL AUTO)
  message(STATUS "CUDA module: not built, because ${obstacle}")
  return()
elseif(obstacle)
  message(FATAL_ERROR "ARRAYD_CUDA is ${ARRAYD_CUDA}, but ${obstacle}")
endif()
message(STATUS "CUDA module: built with CUDA ${CUDAToolkit_VERSION}")

# embed_text(table NAME=PATH...) makes table.c, which defines the files as an array of source_file.
function(embed_text table)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed.cmake)
  list(TRANSFORM ARGN REPLACE "^[^=]*=(.*)$" "\\1" OUTPUT_VARIABLE paths)
  add_custom_command(
    OUTPUT ${table}.c
    COMMAND ${CMAKE_COMMAND} -DTABLE=${table} "-DFILES=${ARGN}" -P ${script}
    DEPENDS ${script} ${paths}
    VERBATIM)
endfunction()

file(GLOB device_files CONFIGURE_DEPENDS device/*)
list(TRANSFORM device_files REPLACE "^.*/([^/]*)$" "\\1=\\0")
embed_text(device_sources ${device_files}
           common/complex_math.h=${PROJECT_SOURCE_DIR}/kernels/common/complex_math.h
           common/fold.h=${PROJECT_SOURCE_DIR}/kernels/common/fold.h
           common/pick.h=${PROJECT_SOURCE_DIR}/kernels/common/pick.h
           common/random.h=${PROJECT_SOURCE_DIR}/kernels/common/random.h
           common/real_math.h=${PROJECT_SOURCE_DIR}/kernels/common/real_math.h
           common/quantile.h=${PROJECT_SOURCE_DIR}/kernels/common/quantile.h
           common/scalar.h=${PROJECT_SOURCE_DIR}/kernels/common/scalar.h)

file(GLOB c_sources CONFIGURE_DEPENDS *.c)
add_library(cuda_objects OBJECT ${c_sources} device_sources.c)
target_include_directories(cuda_objects SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS}
                                                      ${CUDNN_INCLUDE_DIR})
target_link_libraries(cuda_objects PUBLIC kernels_common PkgConfig::XXHASH ${CMAKE_DL_LIBS})

# CUDA::nvrtc would bring in the driver's library, and the module must load without one.
get_target_property(nvrtc_library CUDA::nvrtc IMPORTED_LOCATION)
add_library(nvidia_libraries INTERFACE)
target_link_libraries(nvidia_libraries INTERFACE CUDA::cudart CUDA::cublasLt ${nvrtc_library})

# Only CUB is compiled ahead of time. The driver compiles the PTX for other GPUs on first use.
file(GLOB cub_sources CONFIGURE_DEPENDS *.cu)
if(cub_sources)
  set(CMAKE_CUDA_ARCHITECTURES "75-virtual;90-real" CACHE STRING "GPUs that CUB is compiled for")
  if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  enable_language(CUDA)
  add_library(cuda_cub STATIC ${cub_sources})
  set_target_properties(cuda_cub PROPERTIES CUDA_RUNTIME_LIBRARY Shared
                                            CUDA_VISIBILITY_PRESET hidden)
  target_include_directories(cuda_cub
                             PRIVATE $<TARGET_PROPERTY:kernels_common,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(nvidia_libraries INTERFACE cuda_cub CUDA::cudart stdc++)
endif()

add_library(arrayd-cuda MODULE)
target_link_libraries(arrayd-cuda PRIVATE cuda_objects nvidia_libraries)
set_target_properties(arrayd-cuda PROPERTIES LINKER_LANGUAGE C INSTALL_RPATH_USE_LINK_PATH ON
                                             BUILD_WITH_INSTALL_RPATH ON
                                             INSTALL_RPATH "${NVIDIA_WHEEL_PATHS}")
install(TARGETS arrayd-cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT daemon)
