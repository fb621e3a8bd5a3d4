#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "base/budgets.h"
#include "target/stacks.h"

/* Last, since it defines a macro named fail. */
#include <cmocka.h>

static void add_frames(struct stack *stack, const char *ips, unsigned times)
{
    for (unsigned turn = 0; turn < times; turn++)
        for (const char *ip = ips; *ip; ip++)
            vector_push(&stack->frames, (struct frame){.ip = (uint64_t)*ip, .repeat = 1});
}

/* Spells a folded stack as in "x a*9 b*9 y". */
static void assert_folds_to(struct stack *stack, const char *expected)
{
    struct text spelled = {0};
    stack_fold(stack);
    vector_each (frame, &stack->frames) {
        text_format(&spelled, "%s%c", spelled.length ? " " : "", (char)frame->ip);
        if (frame->repeat > 1)
            text_format(&spelled, "*%u", frame->repeat);
    }
    assert_string_equal(text_string(&spelled), expected);
    text_free(&spelled);
}

static void short_recursion_stays_whole(void **state)
{
    (void)state;
    struct stack stack = {0};
    add_frames(&stack, "ab", 3);
    add_frames(&stack, "c", 10);
    assert_folds_to(&stack, "a b a b a b c c c c c c c c c c");
    stack_free(&stack);
}

static void cycles_fold_and_keep_what_lies_round_them(void **state)
{
    (void)state;
    struct stack stack = {0};
    add_frames(&stack, "x", 1);
    add_frames(&stack, "aab", 1000);
    add_frames(&stack, "ay", 1);
    add_frames(&stack, "c", 16);
    assert_folds_to(&stack, "x a*1000 a*1000 b*1000 a y c*16");
    stack_free(&stack);
}

static void interruptions_follow_their_frames(void **state)
{
    (void)state;
    struct stack stack = {0};
    add_frames(&stack, "a", 100);
    add_frames(&stack, "xy", 1);
    vector_push(&stack.interruptions, (struct interruption){.frame = 101});
    assert_folds_to(&stack, "a*100 x y");
    assert_int_equal(stack.interruptions.items[0].frame, 2);
    stack_free(&stack);
}

static void a_deep_stack_without_cycles_keeps_both_ends(void **state)
{
    (void)state;
    struct stack stack = {0};
    for (uint64_t ip = 1; ip <= MAX_KEPT_FRAMES + 500; ip++)
        vector_push(&stack.frames, (struct frame){.ip = ip, .repeat = 1});
    stack_fold(&stack);
    assert_int_equal(stack.frames.count, MAX_KEPT_FRAMES);
    assert_int_equal(stack.left_out, 500);
    assert_int_equal(stack.frames.items[0].ip, 1);
    assert_int_equal(vector_last(&stack.frames)->ip, MAX_KEPT_FRAMES + 500);
    stack_free(&stack);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_recursion_stays_whole),
        cmocka_unit_test(cycles_fold_and_keep_what_lies_round_them),
        cmocka_unit_test(interruptions_follow_their_frames),
        cmocka_unit_test(a_deep_stack_without_cycles_keeps_both_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
