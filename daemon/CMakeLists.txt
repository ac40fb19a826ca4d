# Everything but main() is a library, so that the fuzzers can run the daemon in their own process.
file(GLOB sources CONFIGURE_DEPENDS *.c ops/*.c server/*.c store/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(daemon_core STATIC ${sources})
target_include_directories(daemon_core PUBLIC .)
target_include_directories(daemon_core SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_link_libraries(daemon_core PUBLIC wire kernels_cpu PkgConfig::UV PkgConfig::XXHASH
                                         PkgConfig::SYSTEMD PkgConfig::INIH ${CMAKE_DL_LIBS})

add_executable(arrayd main.c)
target_link_libraries(arrayd PRIVATE daemon_core)
install_binary(arrayd COMPONENT daemon)
