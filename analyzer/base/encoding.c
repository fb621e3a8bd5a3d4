#include "base/encoding.h"

#include <stdlib.h>
#include <unicode/ucnv.h>

#include "base/late_library.h"

#define ICU_FUNCTIONS(FUNCTION) FUNCTION(ucnv_detectUnicodeSignature) FUNCTION(ucnv_convert)

struct icu {
    ICU_FUNCTIONS(LATE_POINTER)
};

enum {
    LONGEST_UNIT = 4,
    MOST_GROWTH = 3, /* a bad byte becomes U+FFFD */
    MOST_CONVERTED = INT32_MAX / MOST_GROWTH - LONGEST_UNIT,
};

/* Whole units are dropped, so that UTF-16 and UTF-32 stay aligned. */
static struct bytes tail(struct bytes contents, size_t most)
{
    return contents.size > most ? bytes_from(contents, (contents.size - most) / LONGEST_UNIT * LONGEST_UNIT) : contents;
}

bool text_append_file(struct text *text, struct bytes contents, size_t most, struct error *error)
{
    static const char *const files[] = {"libicuuc.so." U_ICU_VERSION_SHORT, NULL};
    static const char *const names[] = {ICU_FUNCTIONS(LATE_NAME) NULL};
    struct icu icu;
    UErrorCode status = U_ZERO_ERROR;
    const char *encoding = NULL;
    int32_t mark_size = 0;
    if (may_have_byte_order_mark(contents)) {
        if (!late_library_load(files, names, &icu, error))
            return false;
        int32_t head_size = contents.size < LONGEST_UNIT ? (int32_t)contents.size : LONGEST_UNIT;
        encoding = icu.ucnv_detectUnicodeSignature((const char *)contents.data, head_size, &mark_size, &status);
    }
    contents = tail(bytes_from(contents, (size_t)mark_size), most < MOST_CONVERTED ? most : MOST_CONVERTED);
    if (!encoding) {
        text_append_bytes(text, contents.data, contents.size);
        return true;
    }
    int32_t size = (int32_t)contents.size, room = size * MOST_GROWTH + 1;
    char *converted = allocate((size_t)room, 1);
    size = icu.ucnv_convert("UTF-8", encoding, converted, room, (const char *)contents.data, size, &status);
    text_append_bytes(text, converted, U_SUCCESS(status) ? (size_t)size : 0);
    free(converted);
    return U_SUCCESS(status) || fail(error, "it cannot be read as %s", encoding);
}
