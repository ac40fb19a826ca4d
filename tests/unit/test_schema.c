/* Enums cross the wire by value, so the schema and the C names must agree. */
#include <string.h>
#include <strings.h>

#include "rules/functions.h"
#include "wire/codec.h"

#undef fail /* Check has one too */
#include "test.h"

/* Asserts that the schema has values 1 to end - 1, each named its prefix and name(value). */
static void assert_names(const ProtobufCEnumDescriptor *schema, int end, const char *(*name)(int)) {
    ck_assert_int_eq(schema->n_values, end);
    for (int value = 1; value < end; value++) {
        const char *in_schema =
            strchr(protobuf_c_enum_descriptor_get_value(schema, value)->name, '_') + 1;
        ck_assert_msg(strcasecmp(in_schema, name(value)) == 0, "%s is %s in C", in_schema,
                      name(value));
    }
}

static const char *name_of_dtype(int value) {
    return ad_dtype_name((ad_dtype)value);
}

static const char *name_of_status(int value) {
    return ad_status_name((ad_status)value);
}

static const char *name_of_op(int value) {
    return op_lookup((op_code)value)->name;
}

static const char *name_of_function(int value) {
    return function_name((ad_function)value);
}

TEST(the_schema_and_the_library_number_things_alike) {
    int statuses = 0;
    while (strcmp(ad_status_name((ad_status)statuses), "UNKNOWN") != 0)
        statuses++;
    assert_names(&arrayd__code__descriptor, statuses, name_of_status);
    assert_names(&arrayd__dtype__descriptor, DTYPE_END, name_of_dtype);
    assert_names(&arrayd__op_code__descriptor, OP_END, name_of_op);
    assert_names(&arrayd__function__descriptor, FUNCTION_END, name_of_function);
}
