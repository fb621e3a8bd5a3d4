/* Waits for the mutexes and condition variables of macOS, on built memory. */
#include "checks/analysis.h"
#include "every_shape.h"
#include "target/waits/blocking.h"

enum {
    MUTEX_WAIT = 301,
    CONDITION_WAIT = 305,
};

static uint64_t new_mutex(struct built_runtime *runtime, const struct built_thread *owner)
{
    uint64_t mutex = take_memory(runtime, AREA_MALLOC, 64);
    poke_bytes(runtime, mutex, "ZTUM", 4);
    poke(runtime, mutex + 24, owner ? owner->os_id : 0, 8);
    return mutex;
}

/* The runtime's own lock, up to .NET 9: held, with one waiter. Gives the address of its condition variable. */
static uint64_t new_critical_section(struct built_runtime *runtime, const struct built_thread *owner)
{
    uint64_t section = take_memory(runtime, AREA_MALLOC, 160);
    poke_bytes(runtime, section, (uint64_t[]){0, 5 | UINT64_C(1) << 32, owner->os_id, 0, 3}, 40);
    return section + 40 + 64;
}

static struct built_runtime *start_with_two_workers(void)
{
    struct runtime_shape shape = on_macos(NET_8);
    struct built_runtime *runtime = runtime_start(&shape);
    uint64_t enter = add_function(runtime, "_ZN8CrstBase5EnterEv");
    call(runtime, add_thread_to_store(runtime), enter);
    call(runtime, add_thread_to_store(runtime), enter);
    return runtime;
}

static size_t threads_in_deadlock(struct built_runtime *runtime)
{
    struct analysis *analysis = analysis_run(runtime_open(runtime), &(struct analysis_options){.no_files = true}, NULL);
    const struct finding *finding = analysis_find(analysis, FINDING_NATIVE_DEADLOCK);
    size_t count = finding ? finding->threads.count : 0;
    analysis_free(analysis);
    runtime_free(runtime);
    return count;
}

static void cycle_of_mutexes_is_a_deadlock(void **state)
{
    (void)state;
    struct built_runtime *runtime = start_with_two_workers();
    struct built_thread *one = &runtime->threads[2], *other = &runtime->threads[3];
    enter_kernel(runtime, one, MUTEX_WAIT, new_mutex(runtime, other), 0);
    enter_kernel(runtime, other, MUTEX_WAIT, new_mutex(runtime, one), 0);
    assert_int_equal(threads_in_deadlock(runtime), 2);
}

static void cycle_through_a_lock_of_the_runtime_is_a_deadlock(void **state)
{
    (void)state;
    struct built_runtime *runtime = start_with_two_workers();
    struct built_thread *one = &runtime->threads[2], *other = &runtime->threads[3];
    enter_kernel(runtime, one, CONDITION_WAIT, new_critical_section(runtime, other), 0);
    enter_kernel(runtime, other, MUTEX_WAIT, new_mutex(runtime, one), 0);
    assert_int_equal(threads_in_deadlock(runtime), 2);
}

static void mutex_that_was_just_released_is_none(void **state)
{
    (void)state;
    struct built_runtime *runtime = start_with_two_workers();
    struct built_thread *one = &runtime->threads[2], *other = &runtime->threads[3];
    enter_kernel(runtime, one, MUTEX_WAIT, new_mutex(runtime, other), 0);
    enter_kernel(runtime, other, MUTEX_WAIT, new_mutex(runtime, NULL), 0);
    assert_int_equal(threads_in_deadlock(runtime), 0);
}

static void wait_on_a_condition_shows_its_timeout(void **state)
{
    (void)state;
    struct built_runtime *runtime = start_with_two_workers();
    enter_kernel(runtime, &runtime->threads[2], CONDITION_WAIT, take_memory(runtime, AREA_MALLOC, 48), 0);
    enter_kernel(runtime, &runtime->threads[3], CONDITION_WAIT, take_memory(runtime, AREA_MALLOC, 48), 30);
    struct target *target = runtime_open(runtime);
    assert_int_equal(thread_blocking(target, &target->threads.items[2]), BLOCKING_FOREVER);
    assert_int_equal(thread_blocking(target, &target->threads.items[3]), BLOCKING_TIMED);
    runtime_free(runtime);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cycle_of_mutexes_is_a_deadlock),
        cmocka_unit_test(cycle_through_a_lock_of_the_runtime_is_a_deadlock),
        cmocka_unit_test(mutex_that_was_just_released_is_none),
        cmocka_unit_test(wait_on_a_condition_shows_its_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
