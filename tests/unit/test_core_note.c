/* The fields of the rtdump note that no report prints as they are. Offsets are those of docs/core-note.md. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "dump/reader.h"

/* Last, since it defines a macro named fail. */
#include <cmocka.h>

static struct dump *read_note(const uint32_t *words, size_t size)
{
    struct dump *dump = dump_create("built");
    vector_push(&dump->threads, (struct dump_thread){0});
    vector_push(&dump->threads, (struct dump_thread){0});
    assert_true(read_rtdump_note(dump, (struct bytes){(const uint8_t *)words, size}));
    return dump;
}

static void version_2_gives_activity(void **state)
{
    (void)state;
    const uint32_t words[20 + 2 * 16] = {2, 80, [11] = 4, [14] = 2, 64, 3000, 0, 201, [36 + 10] = 900, 0, 190, 3, 'R'};
    struct dump *dump = read_note(words, sizeof words);
    struct dump_thread_activity activity = dump->threads.items[1].activity;
    assert_true(dump->timed_out && dump->time_limit_ms == 3000 && dump->watched_ms == 201);
    assert_true(activity.state == 'R' && activity.cpu_ms == 900);
    assert_true(activity.recent_cpu_ms == 190 && activity.recent_sleeps == 3);
    dump_close(dump);
}

static void version_1_takes_nothing_from_the_next_entry(void **state)
{
    (void)state;
    const uint32_t words[16 + 2 * 10] = {1, 64, [11] = 4, [14] = 2, 40, 7, 0, 1, 1, 1, [26] = 8, 0, 1, 1, 'R'};
    struct dump *dump = read_note(words, sizeof words);
    assert_true(dump->timed_out && !dump->time_limit_ms && !dump->watched_ms);
    assert_true(!dump->threads.items[0].activity.state && !dump->threads.items[0].activity.cpu_ms);
    assert_int_equal(dump->threads.items[1].os_id, 8);
    dump_close(dump);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(version_2_gives_activity),
                                       cmocka_unit_test(version_1_takes_nothing_from_the_next_entry)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
