/* Chooses the threads of the first screen: those that findings name, then those with work. The rest are counted. */
#include "report/screen.h"
#include "target/activity/activity.h"
#include "target/crash.h"
#include "target/groups.h"

enum {
    MOST_THREADS_NAMED = 8,
    FEWEST_LINES = 5, /* of a thread, with its heading and the blank line before it */
    MOST_LINES = 34,
    LINES_OF_A_BYSTANDER = 5,
    MOST_BYSTANDER_GROUPS = 4,
    COUNT_LINES = 2,
};

typedef VECTOR(struct thread *) thread_list;

static void name_thread(thread_list *named, struct map *shown, struct thread *thread)
{
    if (named->count < MOST_THREADS_NAMED && map_add(shown, (uintptr_t)thread))
        vector_push(named, thread);
}

/* A signal from another process can reach any thread, so that thread is of no interest. */
static thread_list named_threads(const struct analysis *analysis, struct map *shown)
{
    thread_list named = {0};
    const struct crash *crash = target_crash(analysis->target);
    if (crash && crash->thread && !crash->from_outside)
        name_thread(&named, shown, crash->thread);
    vector_each (finding, &analysis->findings) {
        bool by_chance = (*finding)->kind == FINDING_SIGNAL && crash && crash->from_outside;
        vector_each (thread, &(*finding)->threads)
            if ((*finding)->severity != SEVERITY_NOTE && !by_chance)
                name_thread(&named, shown, *thread);
    }
    return named;
}

static size_t share_of(size_t room, size_t count)
{
    size_t share = room / count;
    return share < FEWEST_LINES ? FEWEST_LINES : share > MOST_LINES ? MOST_LINES : share;
}

/* Gives the lines that it took: none when there is no room. */
static size_t print_group(struct printer *printer, struct thread *const *threads, size_t count, size_t lines,
                          size_t room)
{
    size_t start = printer->output->length;
    if (room < FEWEST_LINES)
        return 0;
    end_line(printer);
    print_threads(printer, threads, count, (lines < room ? lines : room) - 1);
    return count_lines(printer->output, start);
}

/* The application's threads come before those that only run the framework. */
static thread_groups busy_groups(struct target *target, struct map *left_out, size_t idle[static ROLE_COUNT])
{
    vector_each (thread, &target->threads) {
        if (!thread->os || map_has(left_out, (uintptr_t)thread) || thread_state(target, thread) != STATE_IDLE)
            continue;
        idle[thread_role(target, thread)]++;
        map_add(left_out, (uintptr_t)thread);
    }
    thread_groups groups = group_threads(target, left_out), sorted = {0};
    for (int application = 1; application >= 0; application--)
        vector_each (group, &groups)
            if ((thread_frame_of(target, group->threads.items[0], ORIGIN_APPLICATION) != NULL) == application)
                vector_push(&sorted, *group);
    vector_free(&groups);
    return sorted;
}

static void print_counts(struct printer *printer, size_t busy, const size_t idle[static ROLE_COUNT])
{
    struct text line = {0};
    size_t total = 0;
    for (enum thread_role role = 0; role < ROLE_COUNT; role++) {
        if (idle[role])
            text_format(&line, "%s%zu %s", total ? ", " : "", idle[role], thread_role_name(role));
        total += idle[role];
    }
    if (busy || total)
        end_line(printer);
    if (busy)
        print(printer, STYLE_FAINT, "%zu more thread%s%s", busy, busy == 1 ? "" : "s", total ? ", and " : "");
    if (total)
        print(printer, STYLE_FAINT, "%zu idle thread%s: %s", total, total == 1 ? "" : "s", text_string(&line));
    if (busy || total)
        end_line(printer);
    text_free(&line);
}

void print_telling_threads(struct printer *printer, const struct analysis *analysis, size_t room)
{
    struct map left_out = {0};
    size_t idle[ROLE_COUNT] = {0}, unshown = 0;
    thread_list named = named_threads(analysis, &left_out);
    thread_groups groups = busy_groups(printer->target, &left_out, idle);
    room = room > COUNT_LINES ? room - COUNT_LINES : 0;
    for (size_t i = 0; i < named.count; i++) {
        size_t lines = print_group(printer, &named.items[i], 1, share_of(room, named.count - i), room);
        unshown += !lines;
        room -= lines;
    }
    for (size_t i = 0; i < groups.count; i++) {
        const struct thread_group *group = &groups.items[i];
        size_t share = named.count ? LINES_OF_A_BYSTANDER
                                   : share_of(room, groups.count - i < MOST_THREADS_NAMED / 2 ? groups.count - i
                                                                                              : MOST_THREADS_NAMED / 2);
        size_t lines = named.count && i >= MOST_BYSTANDER_GROUPS
                           ? 0
                           : print_group(printer, group->threads.items, group->threads.count, share, room);
        unshown += lines ? 0 : group->threads.count;
        room -= lines;
    }
    print_counts(printer, unshown, idle);
    thread_groups_free(&groups);
    vector_free(&named);
    map_free(&left_out);
}
