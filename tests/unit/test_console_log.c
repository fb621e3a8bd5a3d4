#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include "log/console_log.h"

/* Last, since it defines a macro named fail. */
#include <cmocka.h>

#define HEADER "Assert failure(PID 21 [0x00000015], Thread: 34 [0x0022]): "
#define TEXT(string) ((struct bytes){(const uint8_t *)(string), strlen(string)})

static const struct sample {
    const char *text, *expression, *file;
    uint32_t line;
    uint64_t os_id;
} samples[] = {
    {HEADER "a == b\n    File: /s/vm/x.h Line: 12\n    Image: /p/corerun\n", "a == b", "/s/vm/x.h", 12, 34},
    {HEADER "a == b\n    File: /s/vm/x.h:12\n    Image: /p/corerun\n", "a == b", "/s/vm/x.h", 12, 34},
    {HEADER "a == b\nFile: /s/vm/x.h, Line: 12 Image:\n/p/corerun\n", "a == b", "/s/vm/x.h", 12, 34},
    {"CLR: " HEADER "a == b\n    File: /s/vm/x.h:12 Image:\n/p/corerun\n", "a == b", "/s/vm/x.h", 12, 34},
    {HEADER "a == b File: /s/vm/x.h:12 Image: /p/corerun\n", "a == b", "/s/vm/x.h", 12, 34},
    {HEADER "ok\\r\\n\\r\\n    File: D:\\\\a\\\\x.h Line: 12\\r\\n", "ok", "D:\\a\\x.h", 12, 34},
    {"ssert failure(PID 21 [0x00000015], Thread: 34 [0x0022]): ok\n    File: x.h:12\n", "ok", "x.h", 12, 34},
    {HEADER "ok\n\nCORECLR! F + 0x1B4 (0x00007ffd`fffb2c7c)\n<no module>! <no symbol> + 0x0 (0x00000000`00000022)\n"
            "    File: D:\\r\\native\\x.h:12\n",
     "ok", "D:\\r\\native\\x.h", 12, 34},
    {HEADER "Consistency check failed: \nFAILED: t->Cooperative()\n\n    File: x.h:12\n",
     "Consistency check failed: FAILED: t->Cooperative()", "x.h", 12, 34},
    {HEADER "Assertion failed 'c == 'a'' in 'A:B(int):this' during 'Morph' (IL size 9; hash 0x0badf00d; Tier1)\n\n"
            "    File: jit.cpp:12\n",
     "c == 'a'", "jit.cpp", 12, 34},
    {HEADER "cut short", "cut short", NULL, 0, 34},
    {"Assert failure (unable to format)\n/s/x.h\np != NULL\n", "p != NULL", "/s/x.h", 0, 0},
    {"{0x7f} ASSERT [THREAD ] at /s/thread.cpp.12: Expression: n > 0\n", "n > 0", "/s/thread.cpp", 12, 0},
    {"corerun: /s/x.cpp:12: void A::b(int): Assertion `n > 0' failed.\n", "n > 0", "/s/x.cpp", 12, 0},
    {"Assertion failed: (n > 0), function b, file x.cpp, line 12.\n", "n > 0", "x.cpp", 12, 0},
    {"Process terminated. Assertion failed.\nn > 0\n   at A.B() in /s/A.cs:line 12\n", "n > 0", "/s/A.cs", 12, 0},
    {"Process terminated.\nAssertion failed.\nn > 0\ndetail\n   at System.Diagnostics.Debug.Fail(String m)\n"
     "   at A.B() in /s/A.cs:line 12\n",
     "n > 0", "/s/A.cs", 12, 0},
};

static void expect_assert(struct bytes contents, const struct sample *sample)
{
    struct console_log log = {0};
    console_log_parse(&log, contents);
    if (log.asserts.count != 1) {
        fail_msg("%zu asserts in %s", log.asserts.count, sample->text);
        return;
    }
    const struct log_assert *found = log.asserts.items;
    assert_string_equal(found->expression, sample->expression);
    assert_string_equal(found->file ? found->file : "", sample->file ? sample->file : "");
    assert_int_equal(found->line, sample->line);
    assert_int_equal(found->os_id, sample->os_id);
    assert_int_equal(found->pid, sample->os_id ? 21 : 0);
    console_log_free(&log);
}

static void every_format_reads_the_same_however_it_was_saved(void **state)
{
    (void)state;
    static const struct {
        const char *start, *prefix, *line_end;
    } styles[] = {
        {"", "", "\n"},
        {"\xef\xbb\xbf", "", "\r\n"},
        {"", "", "\r"},
        {"", "", " \t\n"},
        {"", "2026-01-02T03:04:05.%d123Z ", "\r\n"},
        {"", "[1/2/2026 3:04:%d PM] ", "\n"},
        {"\x1b]0;title\a", "\x1b[36mtests-1 |\x1b[0m \x1b[1;31m", "\x1b[m\x1b(B\n"},
    };
    for (size_t i = 0; i < COUNT_OF(samples) * COUNT_OF(styles); i++) {
        const struct sample *sample = &samples[i / COUNT_OF(styles)];
        size_t style = i % COUNT_OF(styles);
        struct text saved = {0};
        text_append(&saved, styles[style].start);
        int second = 9;
        for (const char *line = sample->text; *line;) {
            size_t length = strcspn(line, "\n");
            text_format(&saved, styles[style].prefix, second++);
            text_format(&saved, "%.*s%s", (int)length, line, styles[style].line_end);
            line += length + (line[length] == '\n');
        }
        expect_assert(TEXT(text_string(&saved)), sample);
        text_free(&saved);
    }
}

static void utf16_reads_in_both_byte_orders_and_needs_its_mark(void **state)
{
    (void)state;
    for (size_t big_endian = 0; big_endian < 2; big_endian++) {
        uint8_t wide[512] = {big_endian ? 0xfe : 0xff, big_endian ? 0xff : 0xfe};
        size_t length = strlen(samples[0].text);
        for (size_t i = 0; i < length; i++)
            wide[2 + 2 * i + big_endian] = (uint8_t)samples[0].text[i];
        expect_assert((struct bytes){wide, 2 + 2 * length}, &samples[0]);
        struct console_log log = {0};
        console_log_parse(&log, (struct bytes){wide + 2, 2 * length});
        assert_non_null(strstr(log.problem ? log.problem : "", "UTF-16 without a byte order mark"));
        console_log_free(&log);

        /* The mark still tells the encoding when only the end is read. */
        memmove(wide + 66, wide + 2, 2 * length);
        console_log_parse_tail(&log, (struct bytes){wide, 66 + 2 * length}, 2 * length);
        assert_int_equal(log.asserts.count, 1);
        console_log_free(&log);
    }
}

static void several_processes_are_told_apart(void **state)
{
    (void)state;
    struct console_log log = {0};
    console_log_parse(
        &log,
        TEXT(HEADER
             "first\n"
             "Assert failure(PID 22 [0x16], Thread: 35 [0x23]): Assertion failed 'e' in 'A:B()' during 'Morph' (IL\n"
             "    File: b.h:2\n" HEADER "first\n"
             "Unhandled exception. System.Exception: one\ntwo\n   at A.B()\n"
             "[createdump] Gathering state for process 23 dotnet\n"
             "Fatal error.\nInternal CLR error. (0x80131506)\nunrelated\n"
             "./RunTests.sh: line 168:    24 Aborted   (core dumped) dotnet\n"
             "Stack overflow.\nMoving /cores/core.1000.25\nMicrosoft.netcore.26 and core.1.2.3\n"));
    assert_int_equal(log.asserts.count, 2);
    assert_null(log.asserts.items[0].file);
    assert_string_equal(log.asserts.items[1].method, "A:B()");
    assert_string_equal(log.asserts.items[1].phase, "Morph");
    assert_int_equal(log.last_words.count, 3);
    assert_string_equal(log.last_words.items[0].message, "System.Exception: one\ntwo");
    assert_int_equal(log.last_words.items[0].pid, 23);
    assert_string_equal(log.last_words.items[1].message, "Internal CLR error. (0x80131506)");
    assert_int_equal(log.last_words.items[1].pid, 24);
    assert_int_equal(log.last_words.items[2].kind, LAST_WORDS_STACK_OVERFLOW);
    static const uint64_t pids[] = {21, 22, 23, 24, 25};
    assert_int_equal(log.pids.count, COUNT_OF(pids));
    assert_memory_equal(log.pids.items, pids, sizeof pids);
    console_log_free(&log);
}

static void text_in_memory_ends_at_a_nul(void **state)
{
    (void)state;
    static const char memory[] = "\x01\x02\0\0\0" HEADER "ok\0    File: other.h:9\n";
    expect_assert((struct bytes){(const uint8_t *)memory, sizeof memory}, &(struct sample){"", "ok", NULL, 0, 34});
}

static void only_a_log_that_names_the_pid_is_joined(void **state)
{
    (void)state;
    static const char *const files[][2] = {
        {"a.log", "21 tests passed\nAssert failure(PID 210 [0xd2], Thread: 21 [0x15]): other\n"},
        {"b.txt", "uploading coredump.21.dmp\n"},
        {"c.log", HEADER "ours\n"},
        {"core.77.log", "Stack overflow.\n"},
    };
    char folder[] = "/tmp/rtdump-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        FILE *file = fopen(arena_format(&arena, "%s/%s", folder, files[i][0]), "w");
        assert_non_null(file);
        fputs(files[i][1], file);
        fclose(file);
    }
    struct console_log log = {0};
    assert_false(console_log_find(&log, arena_format(&arena, "%s/core.2", folder), 2));
    assert_true(console_log_find(&log, arena_format(&arena, "%s/core.21", folder), 21));
    assert_string_equal(path_name(log.path), "c.log");
    assert_true(console_log_find(&log, arena_format(&arena, "%s/core.77", folder), 77));
    assert_string_equal(path_name(log.path), "core.77.log");
    console_log_free(&log);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlink(arena_format(&arena, "%s/%s", folder, files[i][0]));
    rmdir(folder);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_reads_the_same_however_it_was_saved),
        cmocka_unit_test(utf16_reads_in_both_byte_orders_and_needs_its_mark),
        cmocka_unit_test(several_processes_are_told_apart),
        cmocka_unit_test(text_in_memory_ends_at_a_nul),
        cmocka_unit_test(only_a_log_that_names_the_pid_is_joined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
