/* The readers of modules, types and methods, on built memory. */
#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "clr/types/types.h"
#include "every_shape.h"

static void modules_are_listed_in_order(void **state)
{
    struct built_runtime *runtime = *state;
    const struct module_list *modules = clr_modules(open_clr(runtime));
    assert_int_equal(modules->count, 2);
    assert_int_equal(modules->items[0]->address, runtime->core_library.address);
    assert_string_equal(modules->items[1]->simple_name, "Ledger");
    assert_string_equal(modules->items[1]->path, "/app/Ledger.dll");
}

static void type_is_read_and_listed(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    struct clr *clr = open_clr(runtime);
    struct method_table table;
    assert_true(method_table_read(clr, invoice.table, &table));
    assert_int_equal(table.parent, runtime->object.table);
    assert_int_equal(table.ee_class, invoice.ee_class);
    assert_int_equal(table.base_size, 32);
    assert_int_equal(method_table_module(clr, &table)->address, runtime->application.address);
    assert_int_equal(vector_last(clr_types(clr))->method_table, invoice.table);
    assert_string_equal(clr_type_name(clr, invoice.table), "Ledger!0x02000002");
    assert_string_equal(clr_type_name(clr, runtime->object_array.table), "System.Private.CoreLib!0x02000002[]");
}

static void type_stays_valid_while_one_route_is_sound(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    set_member(runtime, invoice.ee_class, runtime->shape.ee_class.table, 0x1234, 8);
    assert_int_equal(method_table_validity(open_clr(runtime), invoice.table), VALID);
    poke(runtime, runtime->application.type_map + 8 * (uint64_t)invoice.row, 0, 8);
    assert_int_equal(method_table_validity(open_clr(runtime), invoice.table), INVALID);
}

static void methods_know_their_chunk_and_row(void **state)
{
    struct built_runtime *runtime = *state;
    runtime->application.method_rows = 17000; /* more than a MethodDesc holds of a row */
    struct built_type invoice = add_invoice(runtime);
    struct clr *clr = open_clr(runtime);
    struct chunk chunk;
    struct method method = {0};
    assert_true(chunk_read(clr, invoice.chunk, &chunk));
    for (unsigned i = 0; i < 3; i++) {
        assert_true(chunk_next_method(clr, &chunk, &method));
        assert_int_equal(method.address, invoice.methods[i].address);
        assert_int_equal(method.row, 17001 + i);
    }
    assert_false(chunk_next_method(clr, &chunk, &method));
    assert_true(method_is_valid(clr, invoice.methods[2].address));
    assert_false(method_is_valid(clr, invoice.table));
}

static void owner_of_a_damaged_chunk_is_the_class_that_lists_it(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    poke(runtime, invoice.chunk, runtime->string.table, 8);
    assert_int_equal(chunk_owner(open_clr(runtime), invoice.chunk), invoice.table);
}

static void loop_of_chunks_ends(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    poke(runtime, invoice.chunk + 8, invoice.chunk, 8);
    struct chunk_walk walk = chunk_walk_start(open_clr(runtime), invoice.ee_class);
    struct chunk chunk;
    assert_true(chunk_walk_next(&walk, &chunk));
    assert_false(chunk_walk_next(&walk, &chunk));
    assert_true(walk.looped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EVERY_SHAPE(modules_are_listed_in_order),
        ON_EVERY_SHAPE(type_is_read_and_listed),
        ON_EVERY_SHAPE(type_stays_valid_while_one_route_is_sound),
        ON_EVERY_SHAPE(methods_know_their_chunk_and_row),
        ON_EVERY_SHAPE(owner_of_a_damaged_chunk_is_the_class_that_lists_it),
        ON_EVERY_SHAPE(loop_of_chunks_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
