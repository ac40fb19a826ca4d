# Copies of the daemon and of the client library, in which the linker sends these calls to inject.c.
set(wrapped malloc calloc realloc reallocarray aligned_alloc posix_memalign strdup mmap memfd_create
            pthread_create socketpair open openat pread pwrite ftruncate fsync linkat renameat
            unlinkat mkdir scandirat sendmsg)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)

add_executable(faulty_arrayd ${PROJECT_SOURCE_DIR}/daemon/main.c inject.c)
target_link_libraries(faulty_arrayd PRIVATE daemon_core)
target_compile_definitions(faulty_arrayd PRIVATE MEMORY_FAULT=FAULT_DAEMON_MEMORY)
target_link_options(faulty_arrayd PRIVATE ${wrapped})

get_target_property(client_sources arrayd_client SOURCES)
add_library(faulty_client SHARED ${client_sources} inject.c)
set_target_properties(faulty_client PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(faulty_client PUBLIC ${PROJECT_SOURCE_DIR}/client/include)
target_include_directories(faulty_client SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
get_target_property(client_libraries arrayd_client LINK_LIBRARIES)
target_link_libraries(faulty_client PRIVATE ${client_libraries})
target_compile_definitions(faulty_client PRIVATE MEMORY_FAULT=FAULT_CLIENT_MEMORY
                           $<TARGET_PROPERTY:arrayd_client,COMPILE_DEFINITIONS>)
target_link_options(faulty_client PRIVATE ${wrapped})

add_library(faults_harness OBJECT trial.c chapters.c chapters_names.c ../support/daemon.c
                                  ../support/arrays.c)
target_link_libraries(faults_harness PUBLIC test_support faulty_client PkgConfig::XXHASH)

foreach(name chapters sync_order whole_run)
  add_executable(faults_${name} test_${name}.c)
  target_link_libraries(faults_${name} PRIVATE faults_harness test_support)
  add_dependencies(faults_${name} arrayd faulty_arrayd deferred_module)
endforeach()

# faults_whole_run takes minutes, so tests/faults/run starts it.
add_test(NAME faults.chapters COMMAND faults_chapters)
add_test(NAME faults.sync_order COMMAND faults_sync_order)
