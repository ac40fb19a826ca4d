# install(TARGETS) for a program or a shared library. It is linked once, with a RUNPATH that serves
# both the build tree and the installed one. Left to rewrite the RUNPATH at install time, CMake pads
# it with empty entries, each of which makes the loader search the current directory.
#
# The components are library, development, cli, daemon and python: deploy/debian's packages.
function(install_binary target)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set(places $ORIGIN/${bin_to_lib} $ORIGIN/../lib)
    list(REMOVE_DUPLICATES places)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${places})
  endif()
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                             INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} ${ARGN})
endfunction()
