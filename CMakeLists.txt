cmake_minimum_required(VERSION 3.22)
project(arrayd VERSION 0.1.0 LANGUAGES C)

option(ARRAYD_TESTS "Build the tests and benchmarks" OFF)
option(ARRAYD_WERROR "Treat warnings as errors" OFF)
set(ARRAYD_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")
set(ARRAYD_CUDA AUTO CACHE STRING "Build the CUDA module: ON, OFF, or AUTO if nvcc is found")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/install.cmake)

add_subdirectory(proto)
add_subdirectory(kernels)
add_subdirectory(daemon)
add_subdirectory(client)
add_subdirectory(deploy)

if(ARRAYD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
