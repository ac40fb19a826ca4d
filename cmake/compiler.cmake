set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Assertions guard our own bugs and stay on in optimised builds.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")

# The build tree has the shape of an installed one, so binaries find their libraries in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE ARRAYD_VERSION="${PROJECT_VERSION}")

# No contraction: the CPU and the GPU must round a * b + c alike.
set(c_flags -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
            -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  list(APPEND c_flags -Wno-format-truncation) # messages are cut to fit on purpose
endif()
if(ARRAYD_WERROR)
  list(APPEND c_flags -Werror)
endif()
if(ARRAYD_SANITIZE)
  list(APPEND c_flags -fsanitize=${ARRAYD_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ARRAYD_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_flags}>")
