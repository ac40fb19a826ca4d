# `cpack` in the build directory makes a .deb of each component, in packages/.
set(CPACK_GENERATOR DEB)
set(CPACK_OUTPUT_FILE_PREFIX packages)
set(CPACK_PACKAGE_CONTACT "The arrayd project" CACHE STRING "Maintainer of the .deb packages")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "arrays on one GPU, shared by many processes")
set(CPACK_COMPONENTS_ALL library development cli daemon)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debianize.cmake)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

# describe(COMPONENT FIELD VALUE...) sets fields of that component's control file.
macro(describe component)
  set(fields ${ARGN})
  while(fields)
    list(POP_FRONT fields field value)
    set(CPACK_DEBIAN_${component}_${field} ${value})
  endwhile()
endmacro()

describe(LIBRARY PACKAGE_NAME libarrayd0 PACKAGE_SECTION libs PACKAGE_GENERATE_SHLIBS ON
         DESCRIPTION "The client library. It needs a daemon's socket, and no CUDA."
         PACKAGE_SUGGESTS arrayd)
describe(DEVELOPMENT PACKAGE_NAME libarrayd-dev PACKAGE_SECTION libdevel
         DESCRIPTION "The header, the protocol's schema, and files for pkg-config and CMake."
         PACKAGE_DEPENDS "libarrayd0 (= ${PROJECT_VERSION})")
describe(CLI PACKAGE_NAME arrayctl PACKAGE_SECTION utils
         DESCRIPTION "The command line: named arrays, ops on files, top and doctor."
         PACKAGE_DEPENDS "libarrayd0 (>= ${PROJECT_VERSION})")
describe(DAEMON PACKAGE_NAME arrayd PACKAGE_SECTION admin
         DESCRIPTION "The daemon, with a systemd socket for each GPU."
         PACKAGE_DEPENDS "init-system-helpers, systemd | systemd-sysusers"
         PACKAGE_RECOMMENDS arrayctl)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
foreach(script postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endforeach()

if(TARGET python_core)
  list(APPEND CPACK_COMPONENTS_ALL python)
  describe(PYTHON PACKAGE_NAME python3-arrayd PACKAGE_SECTION python
           DESCRIPTION "The Python client. It needs a daemon's socket, and no CUDA."
           PACKAGE_DEPENDS "python3 (>= 3.11), libarrayd0 (= ${PROJECT_VERSION})"
           PACKAGE_RECOMMENDS python3-numpy)
endif()

# NVIDIA's own packages. They are not required: the daemon loads them only if there is a GPU.
if(TARGET arrayd-cuda)
  find_package(CUDAToolkit QUIET)
  set(cuda ${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
  string(APPEND CPACK_DEBIAN_DAEMON_PACKAGE_RECOMMENDS ", cuda-cudart-${cuda}, cuda-nvrtc-${cuda}"
         ", libcublas-${cuda}, libcudnn9-cuda-${CUDAToolkit_VERSION_MAJOR}")
endif()

include(CPack)
