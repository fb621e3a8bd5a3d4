/* The readers of precodes and compiled code, on built memory. */
#include "clr/code/code_map.h"
#include "clr/code/method_slots.h"
#include "clr/code/precode.h"
#include "every_shape.h"

static void address_leads_to_its_method(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    for (unsigned i = 0; i < 3; i++)
        compile(runtime, &invoice.methods[i]);
    const struct built_method *total = &invoice.methods[1];
    struct clr *clr = open_clr(runtime);
    const struct code *code = clr_code_at(clr, total->call - 1);
    assert_int_equal(code->kind, CODE_JIT);
    assert_int_equal(code->method, total->address);
    assert_int_equal(code->start, total->code);
    assert_int_equal(clr_method_starting_at(clr, total->code), total->address);
    assert_int_equal(clr_method_starting_at(clr, total->code + 1), 0);
    assert_int_equal(clr_code_at(clr, total->code + 16)->kind, CODE_STUB);
    assert_null(clr_code_at(clr, invoice.table));
}

static void precode_leads_to_the_prestub_until_there_is_code(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    struct built_method *tax = &invoice.methods[2];
    struct precode precode;
    struct clr *clr = open_clr(runtime);
    assert_true(precode_read(clr, tax->precode, &precode));
    assert_int_equal(precode.method, tax->address);
    assert_true(precode_leads_to_prestub(clr, &precode));

    compile(runtime, tax);
    clr = open_clr(runtime);
    assert_true(precode_read(clr, tax->precode, &precode));
    assert_int_equal(precode.target, tax->code);
    assert_false(precode_leads_to_prestub(clr, &precode));
    assert_false(precode_read(clr, tax->code, &precode));
}

static void method_leads_to_its_precode_and_code(void **state)
{
    struct built_runtime *runtime = *state;
    struct built_type invoice = add_invoice(runtime);
    struct built_method *tax = &invoice.methods[2];
    compile(runtime, tax);
    struct clr *clr = open_clr(runtime);
    struct method method;
    assert_true(method_read(clr, tax->address, &method));
    assert_int_equal(method_temporary_entry_point(clr, &method, 2), tax->precode);
    assert_int_equal(method_native_code(clr, &method), tax->code);
    assert_int_equal(clr_method_entered_at(clr, tax->precode), tax->address);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EVERY_SHAPE(address_leads_to_its_method),
        ON_EVERY_SHAPE(precode_leads_to_the_prestub_until_there_is_code),
        ON_EVERY_SHAPE(method_leads_to_its_precode_and_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
