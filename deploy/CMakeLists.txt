# The unit names the daemon by its full path, and `cmake --install --prefix` may change that, so the
# path is filled in at install time. systemd reads units from lib/ whatever the library folder is.
install(CODE "set(bindir \"${CMAKE_INSTALL_BINDIR}\")
              set(source \"${CMAKE_CURRENT_SOURCE_DIR}/systemd/arrayd.service\")
              set(unit \"${CMAKE_CURRENT_BINARY_DIR}/arrayd.service\")")
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
  cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY "${prefix}")
  file(READ "${source}" text)
  string(REPLACE "/usr/local/bin/" "${bindir}/" text "${text}")
  file(WRITE "${unit}" "${text}")
]])
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/arrayd.service DESTINATION lib/systemd/system)
