#include "rules/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "rules/bounds.h"

/* The length of the first character, or 0 if it is malformed or a control. mbrtowc() would depend
 * on the client's locale. */
static size_t printable_length(const unsigned char *text, size_t available) {
    static const uint32_t smallest[] = {[2] = 0xa0 /* past the C1 controls */, 0x800, 0x10000};
    if (text[0] < 0x80) return text[0] >= ' ' && text[0] != 0x7f;
    const size_t length = text[0] >= 0xf8   ? 0
                          : text[0] >= 0xf0 ? 4
                          : text[0] >= 0xe0 ? 3
                          : text[0] >= 0xc0 ? 2
                                            : 0;
    if (length == 0 || length > available) return 0;
    uint32_t code = text[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

/* How many bytes are printable before the first that is not. */
static size_t printable_span(const void *text, size_t length) {
    size_t at = 0, step = 1;
    while (at < length && step > 0)
        at += step = printable_length((const unsigned char *)text + at, length - at);
    return at;
}

static void replace_unprintable(char *text, size_t length) {
    for (size_t at = 0; (at += printable_span(text + at, length - at)) < length;)
        text[at] = '?';
}

void text_make_printable(char *text) {
    replace_unprintable(text, strlen(text));
}

short_text name_text(const void *name, size_t length) {
    char shown[sizeof(short_text) - sizeof "'...'"];
    size_t kept = length < sizeof shown ? length : sizeof shown;
    while (kept > 0 && kept < length && (((const unsigned char *)name)[kept] & 0xc0) == 0x80)
        kept--; /* cut between characters */
    if (kept > 0) memcpy(shown, name, kept);
    replace_unprintable(shown, kept);
    short_text out;
    snprintf(out.text, sizeof out.text, "'%.*s%s'", (int)kept, kept ? shown : "",
             kept < length ? "..." : "");
    return out;
}

ad_status name_check(const char *what, const void *name, size_t length, ad_error *err) {
    if (length == 0) return fail(err, AD_INVALID_ARGUMENT, "%s is empty.", what);
    if (length > MAX_NAME_BYTES)
        return fail(err, AD_LIMIT_EXCEEDED, "%s %s has %zu bytes, past the limit of %d.", what,
                    name_text(name, length).text, length, MAX_NAME_BYTES);
    const size_t good = printable_span(name, length);
    if (good == length) return AD_OK;
    return fail(err, AD_INVALID_ARGUMENT,
                "%s %s has a control character or invalid UTF-8 at byte %zu.", what,
                name_text(name, length).text, good);
}

ad_status member_count_check(int64_t count, ad_error *err) {
    if (count <= MAX_MEMBERS) return AD_OK;
    return fail(err, AD_LIMIT_EXCEEDED, "%" PRId64 " arrays are past the limit of %d in a group.",
                count, MAX_MEMBERS);
}
