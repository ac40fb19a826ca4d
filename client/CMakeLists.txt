file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(arrayd_client SHARED ${sources})
add_library(arrayd::client ALIAS arrayd_client)
set_target_properties(arrayd_client PROPERTIES OUTPUT_NAME arrayd EXPORT_NAME client
                      VERSION ${PROJECT_VERSION} SOVERSION 0 PUBLIC_HEADER include/arrayd.h)
target_include_directories(arrayd_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(arrayd_client SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
target_link_libraries(arrayd_client PRIVATE wire Threads::Threads)
# Where the library looks for the daemon: the build tree's shape, and then the installed one's.
file(RELATIVE_PATH lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
target_compile_definitions(arrayd_client PRIVATE INSTALLED_LIB_TO_BIN="${lib_to_bin}")
target_link_options(arrayd_client PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:-Bsymbolic-functions)
install_binary(arrayd_client EXPORT arrayd
               LIBRARY COMPONENT library NAMELINK_COMPONENT development
               PUBLIC_HEADER COMPONENT development
               INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# Both kinds of package file find the rest from where they are, so an installed tree can be moved.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/arrayd)
write_basic_package_version_file(arrayd-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT arrayd NAMESPACE arrayd:: FILE arrayd-config.cmake DESTINATION ${package_dir}
        COMPONENT development)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/arrayd-config-version.cmake DESTINATION ${package_dir}
        COMPONENT development)
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(arrayd.pc.in arrayd.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/arrayd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT development)

add_subdirectory(cli)
add_subdirectory(python)

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE arrayd_client)
endforeach()
