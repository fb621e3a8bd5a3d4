/* The heap's shape and the pass over its objects, on built memory. */
#include "every_shape.h"
#include "heap/heap_stats.h"

struct census {
    uint64_t invoices, strings, string_bytes, others;
    uint64_t breaks, first_break, resumed;
};

static struct census take_census(struct built_runtime *runtime, const struct built_type *invoice)
{
    open_clr(runtime);
    struct census census = {0};
    struct heap_scan *scan = heap_scan_create(runtime->target->heap, (struct heap_progress){0});
    struct heap_stats stats = heap_stats_gather(scan, &(struct object_filter){0});
    vector_each (total, &stats.types) {
        bool is_string = total->method_table == runtime->string.table;
        *(is_string                               ? &census.strings
          : total->method_table == invoice->table ? &census.invoices
                                                  : &census.others) += total->count;
        census.string_bytes += is_string ? total->size : 0;
    }
    vector_each (piece, &scan->pieces) {
        census.breaks += piece->break_count;
        if (piece->breaks.count) {
            census.first_break = piece->breaks.items[0].address;
            census.resumed = piece->breaks.items[0].resumed;
        }
    }
    heap_stats_free(&stats);
    heap_scan_free(scan);
    return census;
}

static void segment_ends_at_the_allocation_pointer(void **state)
{
    struct built_runtime *runtime = *state;
    uint64_t last = new_array(runtime, 2);
    open_clr(runtime);
    const struct gc_heap *heap = heap_shape(runtime->target->heap);
    assert_null(heap->problem);
    assert_false(heap->server);
    assert_int_equal(heap->segments.count, 1);
    assert_int_equal(heap->segments.items[0].end, last + 40);
    assert_null(gc_heap_segment_at(heap, last + 40));
    assert_int_equal(gc_heap_generation_at(heap, heap->segments.items, last), GENERATION_0);
}

static void pass_counts_objects_and_skips_what_threads_reserved(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    for (unsigned i = 0; i < 300; i++) {
        new_object(runtime, &invoice);
        new_string(runtime, "paid!"); /* 32 bytes */
        if (i == 100)
            reserve_for_thread(runtime, &runtime->threads[1], 800);
    }
    new_array(runtime, 7);
    struct census census = take_census(runtime, &invoice);
    assert_int_equal(census.invoices, 300);
    assert_int_equal(census.strings, 300);
    assert_int_equal(census.string_bytes, 9600);
    assert_int_equal(census.others, 1);
    assert_int_equal(census.breaks, 0);
}

static void pass_goes_on_after_a_damaged_object(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    uint64_t objects[100];
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        objects[i] = new_object(runtime, &invoice);
    poke(runtime, objects[40], 0x4141414141414140, 8);
    struct census census = take_census(runtime, &invoice);
    assert_int_equal(census.invoices, 99);
    assert_int_equal(census.breaks, 1);
    assert_int_equal(census.first_break, objects[40]);
    assert_int_equal(census.resumed, objects[41]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EVERY_SHAPE(segment_ends_at_the_allocation_pointer),
        ON_EVERY_SHAPE(pass_counts_objects_and_skips_what_threads_reserved),
        ON_EVERY_SHAPE(pass_goes_on_after_a_damaged_object),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
