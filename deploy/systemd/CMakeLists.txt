# These files name others by full paths, which `cmake --install --prefix` may change, so they are
# filled in at install time. systemd reads from lib/ whatever the library folder is.
function(install_filled_in name kind destination)
  set(filled ${CMAKE_CURRENT_BINARY_DIR}/${name})
  install(CODE "
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
    set(bindir \"${CMAKE_INSTALL_BINDIR}\")
    cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY \"\${prefix}\")
    set(unitdir \"\${prefix}/lib/systemd/system\")
    string(RANDOM suffix) # installs to different prefixes may run at once
    set(filled \"${filled}.\${suffix}\")
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/${name}\" \"\${filled}\" @ONLY)
    get_filename_component(base \"${name}\" NAME)
    file(INSTALL \"\${filled}\" TYPE ${kind} RENAME \"\${base}\"
         DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${destination}\")
    file(REMOVE \"\${filled}\")")
endfunction()

file(GLOB units CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} system/* user/*)
foreach(unit ${units})
  get_filename_component(manager ${unit} DIRECTORY)
  install_filled_in(${unit} FILE lib/systemd/${manager})
endforeach()
install_filled_in(arrayd-generator PROGRAM lib/systemd/system-generators)
install(FILES arrayd.sysusers DESTINATION lib/sysusers.d RENAME arrayd.conf)
install(FILES arrayd.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/arrayd)
