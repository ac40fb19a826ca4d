add_executable(op_reference op_reference.c)
target_link_libraries(op_reference PRIVATE rules)

set(schema ${PROJECT_SOURCE_DIR}/proto/arrayd.proto)
set(page ${PROJECT_SOURCE_DIR}/docs/ops.md)
add_custom_target(docs COMMAND op_reference ${schema} > ${page})
add_test(NAME docs.ops_page_is_current
         COMMAND sh -c "'$<TARGET_FILE:op_reference>' '${schema}' | diff '${page}' -")
