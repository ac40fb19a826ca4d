# The Python package. It is built, importable, in python/arrayd of the build tree.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(STATUS "The Python client is left out: it needs the headers of Python 3.11 or later")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/arrayd)

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(python_core MODULE ${sources})
set_target_properties(python_core PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
                                             LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(python_core PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(python_core PRIVATE arrayd_client Python::Module Threads::Threads)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/arrayd
     arrayd/*.py arrayd/*.pyi arrayd/py.typed)
foreach(module ${modules})
  add_custom_command(OUTPUT ${package}/${module} DEPENDS arrayd/${module}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/arrayd/${module} ${package}/${module})
endforeach()
list(TRANSFORM modules PREPEND ${package}/)
add_custom_target(python ALL DEPENDS ${modules} python_core
                  COMMAND Python::Interpreter -m compileall -q ${package}) # halves the import

# The extension finds libarrayd from the build tree and from the installed one alike.
set(ARRAYD_PYTHON_DIR lib/python3/dist-packages CACHE STRING "Where the package goes, in the prefix")
set(destination ${ARRAYD_PYTHON_DIR}/arrayd)
cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} NORMALIZE
           OUTPUT_VARIABLE installed)
file(RELATIVE_PATH package_to_lib ${installed} ${CMAKE_INSTALL_FULL_LIBDIR})
set(places $ORIGIN/${package_to_lib})
if(NOT SKBUILD)
  list(APPEND places $ORIGIN/../../lib)
endif()
set_target_properties(python_core PROPERTIES INSTALL_RPATH "${places}")
install_binary(python_core LIBRARY DESTINATION ${destination} COMPONENT python)
install(FILES ${modules} DESTINATION ${destination} COMPONENT python)
