# The layout of a Python wheel, whose root is the install prefix. See deploy/wheel/backend.py.
set(CMAKE_INSTALL_BINDIR arrayd/native/bin)
set(CMAKE_INSTALL_LIBDIR arrayd/native/lib)
set(ARRAYD_PYTHON_DIR .)
set(CMAKE_REQUIRE_FIND_PACKAGE_Python ON)
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON) # a wheel cannot hold the links
add_compile_definitions(ARRAYD_WHEEL)

# Where NVIDIA's wheels put their libraries, seen from the CUDA module.
set(NVIDIA_WHEEL_PATHS $ORIGIN/../../../nvidia/cu13/lib $ORIGIN/../../../nvidia/cudnn/lib)
