set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME daemon)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)

add_subdirectory(systemd)
add_subdirectory(manual)
add_subdirectory(debian)
