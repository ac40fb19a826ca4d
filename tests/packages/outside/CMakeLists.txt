# A project that knows arrayd only as an installed package.
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES C)
find_package(arrayd 0.1 REQUIRED)
add_executable(outside outside.c)
target_link_libraries(outside PRIVATE arrayd::client)
