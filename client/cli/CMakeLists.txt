# The parsers of file headers stand alone, so that tests and fuzzers can link them.
add_library(file_headers STATIC npy.c safetensors.c)
target_include_directories(file_headers PUBLIC . ../include)
target_link_libraries(file_headers PRIVATE PkgConfig::JANSSON)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(npy|safetensors)\\.c$")
add_executable(arrayctl ${sources})
target_link_libraries(arrayctl PRIVATE file_headers arrayd_client PkgConfig::JANSSON
                                       PkgConfig::NCURSES)
install(TARGETS arrayctl)
