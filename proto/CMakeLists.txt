# The rules know nothing of protobuf. They take their vocabulary from the public header.
file(GLOB rules_sources CONFIGURE_DEPENDS rules/*.c)
add_library(rules STATIC ${rules_sources})
target_include_directories(rules PUBLIC . ${PROJECT_SOURCE_DIR}/client/include)
target_link_libraries(rules PUBLIC m)

add_library(system STATIC system/gpus.c system/spin.c)
target_link_libraries(system PUBLIC rules)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/arrayd.pb-c.c ${CMAKE_CURRENT_BINARY_DIR}/arrayd.pb-c.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} arrayd.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS arrayd.proto)

file(GLOB wire_sources CONFIGURE_DEPENDS wire/*.c)
add_library(wire STATIC ${wire_sources} ${generated})
target_include_directories(wire SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(wire PUBLIC system PkgConfig::PROTOBUF_C)

install(FILES arrayd.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/arrayd COMPONENT development)
