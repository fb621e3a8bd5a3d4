/* The readers of single objects, on built memory. */
#include "clr/objects/field.h"
#include "clr/objects/object.h"
#include "every_shape.h"

static void only_a_string_has_text(void **state)
{
    struct built_runtime *runtime = *state;
    uint64_t string = new_string(runtime, "overdue"), array = new_array(runtime, 3);
    struct clr *clr = open_clr(runtime);
    assert_string_equal(clr_string(clr, string), "overdue");
    assert_null(clr_string(clr, array));
    assert_null(clr_string(clr, 0x123450));
}

static void array_has_its_length_and_size(void **state)
{
    struct built_runtime *runtime = *state;
    uint64_t object = new_array(runtime, 5);
    struct clr *clr = open_clr(runtime);
    struct array array;
    assert_true(array_read(clr, object, &array));
    assert_int_equal(array_element(&array, 4).address, object + 48);
    assert_int_equal(object_size(clr, object), 64);
}

static void inherited_fields_come_first(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    struct built_type reminder = add_type(runtime, &runtime->application,
                                          (struct type_plan){"Ledger.Reminder", &invoice, .fields = {BUILT_INT32}});
    uint64_t object = new_object(runtime, &reminder), days;
    poke(runtime, object + 24, 30, 4);
    struct clr *clr = open_clr(runtime);
    const struct field_list *fields = clr_fields(clr, reminder.table);
    assert_int_equal(fields->count, 3);
    assert_int_equal(fields->first_own, 2);
    assert_int_equal(fields->items[0].element, ELEMENT_CLASS);
    assert_int_equal(fields->items[1].owner, invoice.table);
    assert_true(value_read(clr, field_value(clr, &fields->items[2], object_data(object)), &days));
    assert_int_equal(days, 30);
}

static void chain_of_inner_exceptions_ends_at_a_loop(void **state)
{
    struct built_runtime *runtime = *state;
    uint64_t inner = new_exception(runtime, "no rate", 0, 1);
    uint64_t outer = new_exception(runtime, "cannot post", inner, 0x80131509);
    poke(runtime, inner + 32, outer, 8);
    uint64_t other = new_array(runtime, 20);
    struct clr *clr = open_clr(runtime);
    const struct exception *exception = clr_exception(clr, outer);
    assert_string_equal(exception->message, "cannot post");
    assert_int_equal(exception->hresult, 0x80131509);
    assert_string_equal(exception->inner->message, "no rate");
    assert_null(exception->inner->inner);
    assert_null(clr_exception(clr, other));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EVERY_SHAPE(only_a_string_has_text),
        ON_EVERY_SHAPE(array_has_its_length_and_size),
        ON_EVERY_SHAPE(inherited_fields_come_first),
        ON_EVERY_SHAPE(chain_of_inner_exceptions_ends_at_a_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
