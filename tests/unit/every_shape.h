/* Runs cmocka tests on a built runtime of each release. A test's state is its `struct built_runtime`. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "built_runtime.h"
#include "target/target.h"

/* Last, since it defines a macro named fail. */
#include <cmocka.h>

static inline int start_built(void **state)
{
    *state = runtime_start(*state);
    return 0;
}

static inline int free_built(void **state)
{
    runtime_free(*state);
    return 0;
}

#define ON_SHAPE(test, shape)                                                                                          \
    {                                                                                                                  \
#test " on " #shape, test, start_built, free_built, (void *)&(shape)                                           \
    }
#define ON_EVERY_SHAPE(test) ON_SHAPE(test, NET_5), ON_SHAPE(test, NET_8), ON_SHAPE(test, NET_10)

/* Also checks that the built runtime was taken for its own release. */
static inline struct clr *open_clr(struct built_runtime *runtime)
{
    struct clr *clr = runtime_open(runtime)->clr;
    assert_non_null(clr);
    assert_int_equal(clr->layout.major, runtime->shape.major);
    return clr;
}

static inline struct built_type add_invoice(struct built_runtime *runtime)
{
    return add_type(
        runtime, &runtime->application,
        (struct type_plan){
            "Ledger.Invoice", &runtime->object, {"Post", "Total", "Tax"}, .fields = {BUILT_CLASS, BUILT_INT32}});
}
