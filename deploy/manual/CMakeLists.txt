# Manual pages and shell completion: templates, filled in from the tables that --help prints.
add_executable(fill_manual fill.c)
target_link_libraries(fill_manual PRIVATE commands daemon_core)
set_target_properties(fill_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(install_manual name component destination)
  set(template ${CMAKE_CURRENT_SOURCE_DIR}/${name}.in)
  add_custom_command(OUTPUT ${name} COMMAND fill_manual <${template} >${name}
                     DEPENDS fill_manual ${template})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${destination}
          COMPONENT ${component} ${ARGN})
  set(pages ${pages} ${name} PARENT_SCOPE)
endfunction()

set(bash_dir ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
set(zsh_dir ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install_manual(arrayctl.1 cli ${CMAKE_INSTALL_MANDIR}/man1)
install_manual(arrayctl.bash cli ${bash_dir} RENAME arrayctl)
install_manual(arrayctl.zsh cli ${zsh_dir} RENAME _arrayctl)
install_manual(arrayd.8 daemon ${CMAKE_INSTALL_MANDIR}/man8)
install_manual(arrayd.bash daemon ${bash_dir} RENAME arrayd)
install_manual(arrayd.zsh daemon ${zsh_dir} RENAME _arrayd)
add_custom_target(manual ALL DEPENDS ${pages})
