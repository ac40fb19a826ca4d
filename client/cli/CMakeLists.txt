# The parsers of file headers stand alone, so that tests and fuzzers can link them.
add_library(file_headers STATIC npy.c safetensors.c)
target_include_directories(file_headers PUBLIC . ../include)
target_link_libraries(file_headers PRIVATE PkgConfig::JANSSON)

# The commands are a library, so that the manual can be made from their tables.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(main|npy|safetensors)\\.c$")
add_library(commands STATIC ${sources})
target_link_libraries(commands PUBLIC file_headers arrayd_client PkgConfig::JANSSON
                               PRIVATE wire PkgConfig::NCURSES ${CMAKE_DL_LIBS} m)

add_executable(arrayctl main.c)
target_link_libraries(arrayctl PRIVATE commands)
install_binary(arrayctl COMPONENT cli)
