# The rules know nothing of protobuf. They take their vocabulary from the public header.
file(GLOB rules_sources CONFIGURE_DEPENDS rules/*.c)
add_library(rules STATIC ${rules_sources})
target_include_directories(rules PUBLIC . ${PROJECT_SOURCE_DIR}/client/include)
target_link_libraries(rules PUBLIC m)
