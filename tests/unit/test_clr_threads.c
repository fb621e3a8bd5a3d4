/* The readers of the thread store and of Frames, on built memory. */
#include "clr/threads/frame_chain.h"
#include "every_shape.h"

static void store_lists_every_thread(void **state)
{
    struct built_runtime *runtime = *state;
    const struct built_thread *worker = add_thread_to_store(runtime);
    uint64_t exception = new_exception(runtime, "late", 0, 0);
    set_member(runtime, worker->address, runtime->shape.thread.last_thrown, new_handle(runtime, exception), 8);
    struct clr *clr = open_clr(runtime);
    const struct thread_store *store = clr_thread_store(clr);
    assert_int_equal(store->ending, LIST_ENDS);
    assert_int_equal(store->listed_count, 3);
    assert_int_equal(store->recorded_count, 3);
    assert_int_equal(store->finalizer, runtime->threads[1].address);
    const struct clr_thread *thread = &store->items[2];
    assert_int_equal(thread->managed_id, 3);
    assert_int_equal(thread->os_id, worker->os_id);
    assert_int_equal(thread->stack_limit, worker->stack_limit);
    assert_int_equal(clr_thread_last_thrown(clr, thread), exception);
}

static void dispenser_finds_a_thread_that_the_list_lost(void **state)
{
    struct built_runtime *runtime = *state;
    const struct built_thread *lost = add_thread_to_store(runtime), *last = add_thread_to_store(runtime);
    poke(runtime, runtime->threads[1].link, last->link, 8);
    const struct thread_store *store = clr_thread_store(open_clr(runtime));
    assert_int_equal(store->listed_count, 3);
    assert_int_equal(store->count, 4);
    assert_int_equal(store->items[3].address, lost->address);
    assert_false(store->items[3].in_list);
}

static void bad_link_ends_the_list(void **state)
{
    struct built_runtime *runtime = *state;
    const struct built_thread *worker = add_thread_to_store(runtime);
    poke(runtime, worker->link, runtime->threads[0].link, 8);
    assert_int_equal(clr_thread_store(open_clr(runtime))->ending, LIST_LOOPS);
    poke(runtime, worker->link, 0x2e6d6574737953, 8);
    const struct thread_store *store = clr_thread_store(open_clr(runtime));
    assert_int_equal(store->ending, LIST_BROKEN);
    assert_int_equal(store->last_link, worker->link);
}

static void lock_and_store_each_name_the_holder(void **state)
{
    struct built_runtime *runtime = *state;
    set_member(runtime, runtime->store, runtime->shape.store.lock_owner, runtime->threads[0].os_id, 4);
    set_member(runtime, runtime->store, runtime->shape.store.holder, runtime->threads[1].address, 8);
    const struct thread_store *store = clr_thread_store(open_clr(runtime));
    assert_int_equal(store->lock_owner_os_id, runtime->threads[0].os_id);
    assert_int_equal(store->holder, runtime->threads[1].address);
}

static void frame_records_the_managed_caller(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    compile(runtime, &invoice.methods[0]);
    call(runtime, &runtime->threads[0], invoice.methods[0].call);
    uint64_t frame = call_native(runtime, &runtime->threads[0], add_function(runtime, "SystemNative_Read"));
    poke(runtime, frame + 8, frame, 8); /* a loop */
    struct clr *clr = open_clr(runtime);
    runtime_frames frames = clr_frame_chain(clr, &clr_thread_store(clr)->items[0]);
    assert_int_equal(frames.count, 1);
    assert_string_equal(frames.items[0].name, "InlinedCallFrame");
    assert_int_equal(frames.items[0].caller.pc, invoice.methods[0].call);
    vector_free(&frames);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EVERY_SHAPE(store_lists_every_thread),         ON_EVERY_SHAPE(dispenser_finds_a_thread_that_the_list_lost),
        ON_EVERY_SHAPE(bad_link_ends_the_list),           ON_EVERY_SHAPE(lock_and_store_each_name_the_holder),
        ON_EVERY_SHAPE(frame_records_the_managed_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
