#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "base/map.h"
#include "base/text.h"

/* Last, since it defines a macro named fail. */
#include <cmocka.h>

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

static void assert_text(struct text *text, const char *expected)
{
    assert_string_equal(text_string(text), expected);
    text_free(text);
}

static void escaping_disarms_terminals_and_keeps_letters(void **state)
{
    (void)state;
    struct text text = {0};
    text_append_escaped(&text, "a\033[2J\n\x7f \xc2\x9b \xe2\x80\xa8 \xc3\xa9\xe6\x97\xa5 \xff\xc0\x9b\xed\xa0\x80");
    assert_text(&text, "a\\x1b[2J\\n\\x7f \\u009b \\u2028 \xc3\xa9\xe6\x97\xa5 \\xff\\xc0\\x9b\\xed\\xa0\\x80");
}

static void utf16_pairs_join_and_strays_are_replaced(void **state)
{
    (void)state;
    struct text text = {0};
    text_append_utf16(&text, BYTES("\x3d\xd8\x00\xde\x00\xd8z\0\0\0\x3d\xd8!"));
    assert_text(&text, "\xf0\x9f\x98\x80\xef\xbf\xbdz\xef\xbf\xbd\xef\xbf\xbd");
}

static void a_cursor_stays_failed_past_the_end(void **state)
{
    (void)state;
    struct cursor cursor = cursor_at(BYTES("\xe5\x8e\x26\x7f\x01\x02"), 0);
    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_int_equal(cursor_sleb(&cursor), -1);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
    assert_null(bytes_slice(BYTES("abc"), 1, UINT64_MAX).data);
    assert_null(bytes_string(BYTES("abc"), 0));
}

static void text_is_found_at_any_offset_behind_a_false_start(void **state)
{
    (void)state;
    for (size_t offset = 1; offset <= 3000; offset++) {
        uint8_t data[3006] = {'n'};
        memcpy(data + offset, (uint8_t[]){'n', 'e', 'e', 'd', 'l', 'e'}, 6);
        assert_ptr_equal(bytes_find((struct bytes){data, sizeof data}, "needle").data, data + offset);
        assert_null(bytes_find((struct bytes){data, offset + 5}, "needle").data);
    }
}

static void a_map_keeps_its_entries_as_it_grows(void **state)
{
    (void)state;
    struct map map = {0};
    for (uint64_t i = 1; i <= 10000; i++)
        map_put_address(&map, i << 32, i);
    for (uint64_t i = 1; i <= 10000; i++)
        assert_int_equal(map_get_address(&map, i << 32), i);
    assert_false(map_has(&map, 1));
    assert_false(map_add(&map, 0));
    assert_int_equal(map.count, 10000);
    map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escaping_disarms_terminals_and_keeps_letters),
        cmocka_unit_test(utf16_pairs_join_and_strays_are_replaced),
        cmocka_unit_test(a_cursor_stays_failed_past_the_end),
        cmocka_unit_test(text_is_found_at_any_offset_behind_a_false_start),
        cmocka_unit_test(a_map_keeps_its_entries_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
