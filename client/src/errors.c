#include <string.h>

#include "client.h"

static _Thread_local ad_error last_error = {
    .operand = -1, .expected.shape.rank = -1, .actual.shape.rank = -1};

const ad_error *ad_last_error(void) {
    return &last_error;
}

static short_text dtype_constant(ad_dtype dtype) {
    short_text out = {"AD_"};
    char *to = out.text + strlen(out.text);
    for (const char *c = ad_dtype_name(dtype); *c; c++)
        *to++ = (char)(*c >= 'a' ? *c - 'a' + 'A' : *c);
    return out;
}

static void word_hint(ad_error *err) {
    char name[sizeof err->operand_name] = "x"; /* "operand 2" would not read as C */
    if (err->operand_name[0] && !strchr(err->operand_name, ' '))
        memcpy(name, err->operand_name, sizeof name);
    switch (err->fix) {
    case AD_FIX_MOVE:
        error_hint(err, err->fix, "Move it with ad_to(%s, %s).", name,
                   err->expected.placement == AD_HOST ? "AD_HOST" : "AD_DEVICE");
        break;
    case AD_FIX_CAST:
        error_hint(err, err->fix, "Cast it with ad_cast(%s, %s).", name,
                   dtype_constant(err->expected.dtype).text);
        break;
    case AD_FIX_COPY:
        error_hint(err, err->fix, "Use a copy, from ad_copy(%s, AD_ROW_MAJOR).", name);
        break;
    case AD_FIX_ALLOW_COPY:
        error_hint(err, err->fix,
                   "Pass AD_COPY_IF_NEEDED, if later writes need not reach the original.");
        break;
    default: break;
    }
}

void set_last_error(const char *op, ad_error *err) {
    error_name_op(err, op);
    word_hint(err);
    error_compose(err);
    last_error = *err;
}

ad_status finish(ad_client *client, ad_status status, const char *op, ad_error *err) {
    client_unlock(client);
    return report(status, op, err);
}

ad_status report_null(const char *op) {
    if (last_error.code != AD_OK) return last_error.code;
    ad_error err;
    return report(fail(&err, AD_INVALID_ARGUMENT, "an argument is NULL."), op, &err);
}
