#include "base/budgets.h"
#include "unwind/stack.h"

/* Short recursions read better in full. */
enum {
    FEWEST_REPEATS = 4,
    FEWEST_FOLDED_FRAMES = 16,
};

struct folder {
    struct stack *stack;
    size_t kept;
    size_t interruption; /* the first whose frame has not been moved yet */
};

static bool same_place(const struct frame *one, const struct frame *other)
{
    return one->ip == other->ip && one->record == other->record && one->interrupted == other->interrupted;
}

/* How often the `length` frames at `start` occur in a row. */
static size_t count_repeats(const struct stack *stack, size_t start, size_t length)
{
    const struct frame *frames = stack->frames.items;
    size_t end = start + length;
    while (end < stack->frames.count && same_place(&frames[end], &frames[end - length]))
        end++;
    return (end - start) / length;
}

static void keep(struct folder *folder, size_t index)
{
    struct stack *stack = folder->stack;
    for (; folder->interruption < stack->interruptions.count &&
           stack->interruptions.items[folder->interruption].frame <= index;
         folder->interruption++)
        stack->interruptions.items[folder->interruption].frame = folder->kept;
    stack->frames.items[folder->kept] = stack->frames.items[index];
    if (stack->registers.count)
        stack->registers.items[folder->kept] = stack->registers.items[index];
    folder->kept++;
}

static void finish(struct folder *folder)
{
    struct stack *stack = folder->stack;
    stack->frames.count = folder->kept;
    stack->interruptions.count = folder->interruption;
    if (stack->registers.count)
        stack->registers.count = folder->kept;
}

static void cut_middle(struct stack *stack)
{
    struct folder folder = {.stack = stack};
    stack->left_out = stack->frames.count - MAX_KEPT_FRAMES;
    for (size_t i = 0; i < MAX_KEPT_FRAMES; i++)
        keep(&folder, i < MAX_KEPT_FRAMES / 2 ? i : i + stack->left_out);
    finish(&folder);
}

void stack_fold(struct stack *stack)
{
    struct folder folder = {.stack = stack};
    for (size_t start = 0; start < stack->frames.count;) {
        size_t length = 1, repeats = 1, left = stack->frames.count - start;
        for (size_t trial = 1; left >= FEWEST_FOLDED_FRAMES && trial <= MAX_RECURSION_CYCLE &&
                               trial * FEWEST_REPEATS <= left && repeats == 1;
             trial++) {
            size_t count = count_repeats(stack, start, trial);
            if (count >= FEWEST_REPEATS && count * trial >= FEWEST_FOLDED_FRAMES) {
                length = trial;
                repeats = count;
            }
        }
        stack->frames.items[start].cycle_length = repeats > 1 ? (uint8_t)length : 0;
        for (size_t i = start; i < start + length; i++) {
            stack->frames.items[i].repeat = (uint32_t)repeats;
            keep(&folder, i);
        }
        start += length * repeats;
    }
    finish(&folder);
    if (stack->frames.count > MAX_KEPT_FRAMES)
        cut_middle(stack);
}
