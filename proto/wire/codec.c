#include "wire/codec.h"

#include <string.h>

/* Enums cross the wire by value. tests/unit/test_schema.c holds every name against the schema. */

ProtobufCBinaryData wire_bytes(const char *text) {
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

void array_encode(const array_desc *desc, Arrayd__Array *out) {
    *out = (Arrayd__Array)ARRAYD__ARRAY__INIT;
    out->dtype = (Arrayd__Dtype)desc->dtype;
    out->placement = (Arrayd__Placement)desc->placement;
    out->n_shape = out->n_strides = (size_t)desc->rank;
    out->shape = (int64_t *)desc->dim;
    out->strides = (int64_t *)desc->stride;
    out->offset = desc->offset;
    out->read_only = desc->read_only;
}

ad_status array_decode(const Arrayd__Array *array, array_desc *out, ad_error *err) {
    *out = (array_desc){.dtype = (ad_dtype)array->dtype,
                        .placement = (ad_placement)array->placement,
                        .read_only = array->read_only,
                        .rank = (int)array->n_shape,
                        .offset = array->offset};
    if (!dtype_valid(out->dtype) || (out->placement != AD_DEVICE && out->placement != AD_HOST) ||
        array->n_strides != array->n_shape)
        return fail(err, AD_PROTOCOL_ERROR,
                    "an Array needs a dtype, a placement and a stride for each axis.");
    TRY(shape_check(out->rank, array->shape, err));
    for (int axis = 0; axis < out->rank; axis++) {
        out->dim[axis] = array->shape[axis];
        out->stride[axis] = array->strides[axis];
    }
    return AD_OK;
}

static Arrayd__Traits *traits_encode(const ad_traits *traits, Arrayd__Traits *out) {
    *out = (Arrayd__Traits)ARRAYD__TRAITS__INIT;
    out->dtype = (Arrayd__Dtype)traits->dtype;
    out->placement = (Arrayd__Placement)traits->placement;
    out->has_shape = traits->shape.rank >= 0;
    out->n_shape = out->has_shape ? (size_t)traits->shape.rank : 0;
    out->shape = (int64_t *)traits->shape.dim;
    return out;
}

static void traits_decode(const Arrayd__Traits *traits, ad_traits *out) {
    if (!traits) return;
    out->dtype = (ad_dtype)traits->dtype;
    out->placement = (ad_placement)traits->placement;
    if (!traits->has_shape || traits->n_shape > AD_MAX_RANK) return;
    out->shape.rank = (int)traits->n_shape;
    for (size_t axis = 0; axis < traits->n_shape; axis++)
        out->shape.dim[axis] = traits->shape[axis];
}

void error_encode(const ad_error *err, wire_error *out) {
    Arrayd__Error *error = &out->error;
    *error = (Arrayd__Error)ARRAYD__ERROR__INIT;
    error->code = (Arrayd__Code)err->code;
    error->op = (char *)err->op;
    error->operand = err->operand;
    error->operand_name = (char *)err->operand_name;
    error->expected = traits_encode(&err->expected, &out->expected);
    error->actual = traits_encode(&err->actual, &out->actual);
    error->message = (char *)err->message;
    error->fix = (Arrayd__Fix)err->fix;
    error->hint = (char *)err->hint;
}

void error_decode(const Arrayd__Error *error, ad_error *out) {
    error_set(out, error->code ? (ad_status)error->code : AD_PROTOCOL_ERROR, "%s", error->message);
    error_name_op(out, error->op);
    error_blame(out, error->operand, error->operand_name);
    error_hint(out, (ad_fix)error->fix, "%s", error->hint);
    traits_decode(error->expected, &out->expected);
    traits_decode(error->actual, &out->actual);
}
