find_package(Threads REQUIRED)
find_package(PkgConfig)

# Debian's names for whatever is not found, so that one message can give the whole cure.
set(missing_packages)

macro(require found package)
  if(NOT ${found})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

macro(require_module target module package)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${target} QUIET IMPORTED_TARGET GLOBAL ${module})
  endif()
  require(${target}_FOUND ${package})
endmacro()

require(PKG_CONFIG_FOUND pkg-config)
require_module(UV libuv libuv1-dev)
require_module(PROTOBUF_C libprotobuf-c libprotobuf-c-dev)
require_module(OPENBLAS openblas libopenblas-dev)
require_module(JANSSON jansson libjansson-dev)
require_module(XXHASH libxxhash libxxhash-dev)
require_module(SYSTEMD libsystemd libsystemd-dev)
require_module(INIH inih libinih-dev)
require_module(NCURSES ncursesw libncurses-dev)
if(ARRAYD_TESTS)
  require_module(CHECK check check)
endif()

find_program(PROTOC_C protoc-c)
require(PROTOC_C protobuf-c-compiler)
find_path(UTHASH_INCLUDE_DIR uthash.h)
require(UTHASH_INCLUDE_DIR uthash-dev)

if(SKBUILD)
  find_file(PYTHON_HEADER Python.h PATHS ${Python_INCLUDE_DIR} NO_DEFAULT_PATH)
  require(PYTHON_HEADER python3-dev)
endif()

if(missing_packages)
  list(JOIN missing_packages " " names)
  message(FATAL_ERROR "The build needs packages that are not installed. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${names}\n"
                      "On another system, install its equivalents.")
endif()
