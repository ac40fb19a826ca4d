# The .npy header code stands alone, so that tests and fuzzers can link it.
add_library(npy STATIC npy.c)
target_include_directories(npy PUBLIC . ../include)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/npy\\.c$")
add_executable(arrayctl ${sources})
target_link_libraries(arrayctl PRIVATE npy arrayd_client PkgConfig::JANSSON PkgConfig::NCURSES)
install(TARGETS arrayctl)
