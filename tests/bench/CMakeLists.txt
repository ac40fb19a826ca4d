# What tests/bench/run needs besides the product.
foreach(program client ops sharing workload)
  add_executable(bench_${program} ${program}.c)
  target_link_libraries(bench_${program} PRIVATE arrayd_client)
endforeach()

# NVIDIA's libraries, called directly.
if(TARGET cuda_cub)
  find_package(CUDAToolkit QUIET)
  find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR}
                                                             ${CUDNN_INCLUDE_DIR}/../lib)
  enable_language(CUDA)
  add_library(bench_sort_cub MODULE sort_cub.cu)
  set_target_properties(bench_sort_cub PROPERTIES CUDA_RUNTIME_LIBRARY Shared
                                                  CUDA_VISIBILITY_PRESET hidden)
  target_compile_options(bench_sort_cub PRIVATE --extended-lambda)
  if(CUDNN_LIBRARY)
    add_library(bench_direct MODULE direct.c)
    target_include_directories(bench_direct SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
    target_link_libraries(bench_direct PRIVATE CUDA::cudart CUDA::cublasLt ${CUDNN_LIBRARY})
  endif()
endif()
