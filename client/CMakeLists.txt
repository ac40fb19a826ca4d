file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(arrayd_client SHARED ${sources})
add_library(arrayd::client ALIAS arrayd_client)
set_target_properties(arrayd_client PROPERTIES OUTPUT_NAME arrayd VERSION ${PROJECT_VERSION}
                                               SOVERSION 0 PUBLIC_HEADER include/arrayd.h)
target_include_directories(arrayd_client PUBLIC include)
target_include_directories(arrayd_client SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
target_link_libraries(arrayd_client PRIVATE wire Threads::Threads)
# Where the library looks for the daemon: the build tree's shape, and then the installed one's.
file(RELATIVE_PATH lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
target_compile_definitions(arrayd_client PRIVATE INSTALLED_LIB_TO_BIN="${lib_to_bin}")
target_link_options(arrayd_client PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:-Bsymbolic-functions)
install(TARGETS arrayd_client)

add_subdirectory(cli)

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE arrayd_client)
endforeach()
