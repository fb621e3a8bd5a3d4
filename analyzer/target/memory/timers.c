#include "target/memory/timers.h"

#include "clr/types/type_lookup.h"

static uint64_t field_of(struct clr *clr, uint64_t object, const char *name)
{
    return value_or_zero(clr, object_field(clr, object, name));
}

static void add_list(struct clr *clr, uint64_t timer, bool is_short, struct map *seen, timer_list *timers)
{
    for (; object_field(clr, timer, "_period").address && map_add(seen, timer); timer = field_of(clr, timer, "_next")) {
        struct delegate_call call = {0};
        delegate_call(clr, field_of(clr, timer, "_timerCallback"), 0, &call);
        vector_push(timers,
                    (struct timer){timer, field_of(clr, timer, "_state"), (uint32_t)field_of(clr, timer, "_dueTime"),
                                   (uint32_t)field_of(clr, timer, "_period"), is_short, call.method});
    }
}

timer_list list_timers(struct target *target)
{
    struct clr *clr = target->clr;
    struct value instances =
        static_field(clr, clr_core_type(clr, "System.Threading.TimerQueue"), "<Instances>k__BackingField");
    timer_list timers = {0};
    struct map seen = {0};
    struct array queues = {0};
    array_read(clr, value_or_zero(clr, instances), &queues);
    for (uint64_t i = 0, queue; value_read(clr, array_element(&queues, i), &queue); i++) {
        add_list(clr, field_of(clr, queue, "_shortTimers"), true, &seen, &timers);
        add_list(clr, field_of(clr, queue, "_longTimers"), false, &seen, &timers);
    }
    map_free(&seen);
    return timers;
}

static int compare_kinds(const void *left, const void *right)
{
    const struct timer *one = &((const struct timer_group *)left)->example;
    const struct timer *other = &((const struct timer_group *)right)->example;
    return one->method != other->method ? compare_u64(one->method, other->method)
                                        : compare_u64(one->period, other->period);
}

static int compare_counts(const void *left, const void *right)
{
    const struct timer_group *one = left, *other = right;
    return one->count != other->count ? compare_u64(other->count, one->count) : compare_kinds(left, right);
}

timer_groups group_timers(const timer_list *timers)
{
    timer_groups groups = {0};
    vector_each (timer, timers)
        vector_push(&groups, (struct timer_group){*timer, 1});
    vector_sort(&groups, compare_kinds);
    size_t kept = 0;
    vector_each (group, &groups) {
        if (kept && compare_kinds(group, &groups.items[kept - 1]) == 0)
            groups.items[kept - 1].count++;
        else
            groups.items[kept++] = *group;
    }
    groups.count = kept;
    vector_sort(&groups, compare_counts);
    return groups;
}
