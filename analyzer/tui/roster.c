#include "tui/roster.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/budgets.h"
#include "clr/types/names.h"
#include "heap/gc_heap.h"
#include "target/activity/activity.h"
#include "target/crash.h"
#include "target/user_code.h"

const char *mark_name(enum mark mark)
{
    static const char *const NAMES[MARK_COUNT] = {"crashed", "assert", "orphan", "deadlock",  "implicated", "suspender",
                                                  "holds",   "waits",  "throws", "unstarted", "dead"};
    return NAMES[mark];
}

const char *sort_name(enum sort sort)
{
    static const char *const NAMES[SORT_COUNT] = {"relevance", "id", "managed id", "name", "place", "depth"};
    return NAMES[sort];
}

const char *gc_mode_name(const struct thread *thread)
{
    if (!thread->managed || !clr_thread_is_live(thread->managed))
        return "";
    return thread->managed->cooperative ? "cooperative" : "preemptive";
}

static struct member *member_of(const struct roster *roster, const struct thread *thread)
{
    return &roster->members[thread - roster->target->threads.items];
}

const struct member *roster_member(const struct roster *roster, const struct thread *thread)
{
    return member_of(roster, thread);
}

static void add_mark(struct roster *roster, const struct thread *thread, enum mark mark)
{
    if (thread)
        member_of(roster, thread)->marks |= 1U << mark;
}

static enum mark mark_for(const struct finding *finding)
{
    switch (finding->kind) {
    case FINDING_ASSERT:
        return MARK_ASSERT;
    case FINDING_THREAD_ORPHAN:
        return MARK_ORPHAN;
    case FINDING_THREAD_STORE_DEADLOCK:
    case FINDING_MONITOR_DEADLOCK:
    case FINDING_CONSTRUCTOR_DEADLOCK:
    case FINDING_NATIVE_DEADLOCK:
    case FINDING_ABANDONED_LOCK:
    case FINDING_WAIT_CYCLE:
        return MARK_DEADLOCK;
    default:
        return MARK_IMPLICATED;
    }
}

static void mark_findings(struct roster *roster, const struct analysis *analysis)
{
    const struct crash *crash = target_crash(roster->target);
    add_mark(roster, crash ? crash->thread : NULL, MARK_CRASHED);
    size_t rank = 0;
    vector_each (finding, &analysis->findings) {
        for (size_t i = 0; (*finding)->severity != SEVERITY_NOTE && i < (*finding)->threads.count; i++) {
            struct member *member = member_of(roster, (*finding)->threads.items[i]);
            member->marks |= 1U << mark_for(*finding);
            if (member->marks % (1U << MARK_IMPLICATED))
                member->marks &= ~(1U << MARK_IMPLICATED);
            if (member->rank == SIZE_MAX)
                member->rank = ++rank;
        }
    }
}

static void mark_wait(struct roster *roster, struct member *member)
{
    member->node = thread_node(roster->graph, member->thread);
    member->awaited = thread_state(roster->target, member->thread) == STATE_WAITING ? node_awaited(member->node) : NULL;
    const struct wait_node *awaited = member->awaited;
    if (awaited && (awaited->needs || awaited->abandoned))
        add_mark(roster, member->thread, MARK_WAITS);
    if (awaited && wait_kind_is_lock(awaited->kind))
        each_need (edge, awaited)
            add_mark(roster, edge->to->thread, MARK_HOLDS);
}

static void mark_locks(struct roster *roster)
{
    struct target *target = roster->target;
    uint64_t heap_size = 0;
    vector_each (segment, &heap_shape(target->heap)->segments)
        heap_size += segment->end - segment->start;
    if (heap_size <= MAX_HEAP_SEARCHED_FOR_LOCKS)
        roster->locks = target_held_locks(target);
    vector_each (lock, &roster->locks)
        add_mark(roster, lock->owner, MARK_HOLDS);
    const struct thread_store *store = clr_thread_store(target->clr);
    add_mark(roster, target_thread_at(target, store->suspender), MARK_SUSPENDER);
    add_mark(roster, target_thread_at(target, store->holder), MARK_HOLDS);
    add_mark(roster, target_thread_with_id(target, store->lock_owner_os_id), MARK_HOLDS);
}

static void mark_state(struct roster *roster, const struct thread *thread)
{
    if (!clr_thread_is_live(thread->managed))
        add_mark(roster, thread, thread->managed->state & THREAD_UNSTARTED ? MARK_UNSTARTED : MARK_DEAD);
    else if (clr_thread_current_exception(roster->target->clr, thread->managed))
        add_mark(roster, thread, MARK_THROWS);
}

static void share_stacks(struct roster *roster)
{
    roster->groups = group_threads(roster->target, NULL);
    roster->stacks = arena_allocate(&roster->arena, roster->groups.count + 1, sizeof *roster->stacks);
    for (size_t i = 0; i < roster->target->threads.count; i++)
        roster->members[i].stack = &roster->stacks[roster->groups.count];
    struct shared_stack *shared = roster->stacks;
    vector_each (group, &roster->groups) {
        shared->group = group;
        vector_each (frame, &group->threads.items[0]->stack->frames)
            shared->runs_managed_code |= frame->kind == FRAME_MANAGED;
        vector_each (thread, &group->threads)
            member_of(roster, *thread)->stack = shared;
        shared++;
    }
}

void roster_open(struct roster *roster, struct analysis *analysis)
{
    struct target *target = analysis->target;
    *roster = (struct roster){.target = target, .graph = target_waits(target)};
    roster->members = arena_allocate(&roster->arena, target->threads.count, sizeof *roster->members);
    vector_each (thread, &target->threads) {
        struct member *member = member_of(roster, thread);
        *member = (struct member){.thread = thread, .name = thread_name(target, thread), .rank = SIZE_MAX};
        vector_push(&roster->sorted, member);
        if (thread->managed)
            mark_state(roster, thread);
    }
    vector_each (thread, &target->threads)
        mark_wait(roster, member_of(roster, thread));
    share_stacks(roster);
    mark_findings(roster, analysis);
    if (target->clr)
        mark_locks(roster);
    roster_sort(roster, SORT_RELEVANCE);
    roster_list(roster, NULL, NULL);
}

void roster_close(struct roster *roster)
{
    thread_groups_free(&roster->groups);
    vector_free(&roster->sorted);
    vector_free(&roster->rows);
    vector_free(&roster->locks);
    text_free(&roster->filter);
    arena_free(&roster->arena);
}

/* Every thread that waits does so in the same few functions, so the program's own methods say most. */
static int how_telling(struct target *target, const struct frame *frame)
{
    if (frame->kind == FRAME_NATIVE) {
        struct place place = frame_place(target, frame, false);
        return !place.module ? 0 : starts_with(place.module, "libc.") ? 1 : 2;
    }
    enum code_origin origin = frame_origin(target, frame);
    return origin == ORIGIN_NONE ? 0 : origin == ORIGIN_APPLICATION ? 4 : 3;
}

static const char *find_place(struct roster *roster, const struct stack *stack, bool runs_managed_code)
{
    const struct frame *best = NULL;
    int most = -1;
    for (size_t i = stack->first; i < stack->frames.count && most < (runs_managed_code ? 4 : 2); i++) {
        const struct frame *frame = &stack->frames.items[i];
        int telling = runs_managed_code && frame->kind == FRAME_NATIVE ? 0 : how_telling(roster->target, frame);
        if (telling > most) {
            most = telling;
            best = frame;
        }
    }
    if (!best)
        return "";
    struct place place = frame_place(roster->target, best, false);
    if (place.name)
        return place.name;
    return place.module ? arena_format(&roster->arena, "%s+0x%" PRIx64, place.module, place.module_offset)
                        : arena_format(&roster->arena, "0x%" PRIx64, best->ip);
}

const char *roster_place(struct roster *roster, const struct member *member)
{
    struct shared_stack *shared = member->stack;
    if (!shared->place)
        shared->place = shared->group ? find_place(roster, member->thread->stack, shared->runs_managed_code) : "";
    return shared->place;
}

static unsigned relevance_class(const struct member *member)
{
    if (!member->thread->os)
        return MARK_COUNT + 3;
    if (member->marks % (1U << MARK_UNSTARTED))
        return (unsigned)__builtin_ctz(member->marks);
    return MARK_COUNT + (member->stack->runs_managed_code ? 0U : member->thread->managed ? 1U : 2U);
}

static size_t group_size(const struct member *member)
{
    return member->stack->group ? member->stack->group->threads.count : 0;
}

/* Among thousands of equal threads, the one that differs is the one to look at. */
static int compare_relevance(const struct member *one, const struct member *other)
{
    if (one->rank != other->rank)
        return compare_u64(one->rank, other->rank);
    int order = compare_u64(relevance_class(one), relevance_class(other));
    return order ? order : compare_u64(group_size(one), group_size(other));
}

/* What is missing comes last. */
static int compare_texts(const char *one, const char *other)
{
    bool has_one = one && *one, has_other = other && *other;
    return one == other ? 0 : has_one && has_other ? strverscmp(one, other) : has_other - has_one;
}

static uint64_t managed_id_or_last(const struct member *member)
{
    return member->thread->managed ? member->thread->managed->managed_id : UINT64_MAX;
}

static uint64_t depth_of(const struct member *member)
{
    return member->thread->stack ? member->thread->stack->depth : 0;
}

static int compare_members(const void *left, const void *right, void *context)
{
    const struct member *one = *(const struct member *const *)left, *other = *(const struct member *const *)right;
    struct roster *roster = context;
    int order = 0;
    if (roster->sort == SORT_RELEVANCE)
        order = compare_relevance(one, other);
    else if (roster->sort == SORT_MANAGED_ID)
        order = compare_u64(managed_id_or_last(one), managed_id_or_last(other));
    else if (roster->sort == SORT_NAME)
        order = compare_texts(one->name, other->name);
    else if (roster->sort == SORT_PLACE)
        order = compare_texts(roster_place(roster, one), roster_place(roster, other));
    else if (roster->sort == SORT_DEPTH)
        order = compare_u64(depth_of(other), depth_of(one));
    /* Less one, so that an id of 0 comes last. */
    order = order ? order : compare_u64(one->thread->os_id - 1, other->thread->os_id - 1);
    return order ? order : compare_u64((uintptr_t)one, (uintptr_t)other);
}

void roster_sort(struct roster *roster, enum sort sort)
{
    roster->sort = sort;
    if (roster->sorted.count > 1)
        qsort_r(roster->sorted.items, roster->sorted.count, sizeof *roster->sorted.items, compare_members, roster);
}

struct filter {
    struct roster *roster;
    const char *text;
    bool is_number;              /* then it is an id, or part of a name: it would match half of all frames */
    struct map tested, matching; /* frames, by ip and method */
};

static bool holds(const char *string, const struct filter *filter)
{
    return string && strcasestr(string, filter->text);
}

static bool frame_matches(struct filter *filter, const struct frame *frame)
{
    uint64_t key = frame->ip ^ frame->method << 16 ^ (uintptr_t)frame->record << 8;
    if (!map_add(&filter->tested, key))
        return map_has(&filter->matching, key);
    struct place place = frame_place(filter->roster->target, frame, false);
    return (holds(place.name, filter) || holds(place.module, filter)) && map_add(&filter->matching, key);
}

static bool stack_matches(struct filter *filter, const struct member *member)
{
    struct shared_stack *shared = member->stack;
    if (shared->group && shared->filter_result == UNTESTED) {
        const struct stack *stack = member->thread->stack;
        shared->filter_result = DIFFERS;
        for (size_t i = stack->first; i < stack->frames.count && shared->filter_result == DIFFERS; i++)
            if (frame_is_informative(&stack->frames.items[i]) && frame_matches(filter, &stack->frames.items[i]))
                shared->filter_result = MATCHES;
    }
    return shared->filter_result == MATCHES;
}

static bool has_id(const struct thread *thread, const char *text)
{
    char *end;
    uint64_t id = strtoull(text, &end, starts_with(text, "0x") ? 16 : 10);
    return id && !*end &&
           (id == thread->os_id ||
            (thread->managed && (id == thread->managed->managed_id || id == thread->managed->address)));
}

/* Better matches are listed first. */
enum match {
    MATCH_ID,
    MATCH_NAME,
    MATCH_OTHER,
    MATCH_NONE,
};

static bool state_matches(const struct filter *filter, const struct member *member)
{
    for (enum mark mark = 0; member->marks >> mark; mark++)
        if (member->marks >> mark & 1 && holds(mark_name(mark), filter))
            return true;
    return strncasecmp(gc_mode_name(member->thread), filter->text, strlen(filter->text)) == 0;
}

static enum match match_member(struct filter *filter, const struct member *member)
{
    if (!*filter->text || has_id(member->thread, filter->text))
        return MATCH_ID;
    if (holds(member->name, filter) ||
        strcasecmp(thread_role_name(thread_role(filter->roster->target, member->thread)), filter->text) == 0)
        return MATCH_NAME;
    if (!filter->is_number)
        return state_matches(filter, member) || stack_matches(filter, member) ? MATCH_OTHER : MATCH_NONE;
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, member->thread->os_id);
    return starts_with(id, filter->text) ? MATCH_OTHER : MATCH_NONE;
}

static void add_row(struct roster *roster, const struct member *member)
{
    roster->matching++;
    if (roster->grouped && member->stack->row && roster->rows.items) {
        struct roster_row *row = &roster->rows.items[member->stack->row - 1];
        row->count++;
        row->marks |= member->marks;
    } else {
        vector_push(&roster->rows, (struct roster_row){member, 1, member->marks});
        member->stack->row = roster->rows.count;
    }
}

static bool list_matches(struct roster *roster, roster_progress *progress, void *context)
{
    struct filter filter = {.roster = roster, .text = text_string(&roster->filter)};
    filter.is_number = !filter.text[strspn(filter.text, "0123456789")];
    roster->rows.count = roster->matching = 0;
    for (size_t i = 0; i <= roster->groups.count; i++) {
        roster->stacks[i].filter_result = UNTESTED;
        roster->stacks[i].row = 0;
    }
    size_t done = 0, total = roster->sorted.count;
    enum match *matches = allocate(total, sizeof *matches);
    for (; done < total && (!progress || progress(context, done, total)); done++)
        matches[done] = match_member(&filter, roster->sorted.items[done]);
    for (enum match match = 0; match < MATCH_NONE; match++)
        for (size_t i = 0; i < done; i++)
            if (matches[i] == match)
                add_row(roster, roster->sorted.items[i]);
    free(matches);
    map_free(&filter.tested);
    map_free(&filter.matching);
    return done == total;
}

bool roster_list(struct roster *roster, roster_progress *progress, void *context)
{
    if (list_matches(roster, progress, context))
        return true;
    text_truncate(&roster->filter, 0);
    list_matches(roster, NULL, NULL);
    return false;
}

size_t roster_find(const struct roster *roster, const struct thread *thread)
{
    const struct member *member = member_of(roster, thread);
    for (size_t i = 0; i < roster->rows.count; i++) {
        const struct member *shown = roster->rows.items[i].member;
        if (roster->grouped ? shown->stack == member->stack : shown == member)
            return i;
    }
    return SIZE_MAX;
}
