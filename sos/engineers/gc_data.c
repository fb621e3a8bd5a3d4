/* dumpgcdata. */
#include "heap/gc_counters.h"
#include "heap/gc_heap.h"
#include "sos/engineers/engineers.h"

enum {
    MOST_COUNTERS = 11,
};

/* [M] marks a reason for which the GC must compact, and [W] one for which it wants to. */
static const struct {
    const char *title, *key;
    const char *names[MOST_COUNTERS + 1];
} GROUPS[COUNTER_GROUP_COUNT] = {
    {"All GCs",
     "global",
     {"concurrent GCs", "compacting GCs", "promoting GCs", "GCs that did demotion", "card bundles", "elevation logic"}},
    {"Interesting data points",
     "pins",
     {"pre short", "post short", "merged pins", "converted pins", "pre pin", "post pin", "pre and post pin",
      "pre short padded", "post short padded"}},
    {"Compacting reasons",
     "compaction",
     {"[M] low on ephemeral space", "[W] high fragmentation", "[M] couldn't allocate gaps",
      "[M] user specified compact LOH", "[M] last GC before OOM", "[M] induced compacting GC",
      "[W] fragmented gen0 (ephemeral GC)", "[W] high memory load (ephemeral GC)", "[M] high memory load and frag",
      "[M] very high memory load and frag", "[M] no gc mode"}},
    {"Expansion mechanisms",
     "expansion",
     {"reused seg with normal fit", "reused seg with best fit", "expand promoting eph", "expand with a new seg",
      "no memory for a new seg", "expand in next full GC"}},
    {"Other mechanisms enabled", "mechanisms", {"using mark list", "demotion"}},
};

static void print_group(struct sos *sos, unsigned heap, enum gc_counter_group group)
{
    sos_line(sos, "%s", GROUPS[group].title);
    sos_begin_object(sos, GROUPS[group].key);
    for (unsigned i = 0; GROUPS[group].names[i]; i++) {
        uint64_t count;
        bool known = gc_counter(sos->target->heap, heap, group, i, &count);
        sos_text(sos, "    %-36s", GROUPS[group].names[i]);
        sos_field(sos, ": ", GROUPS[group].names[i], known ? as_number(count) : as_unknown("<unknown>"));
    }
    sos_end(sos);
}

bool sos_dumpgcdata(struct sos *sos)
{
    uint64_t count;
    if (!sos_parse(sos, NULL, 0, 0, 0))
        return false;
    if (!gc_counter(sos->target->heap, 0, COUNTERS_OF_PINS, 0, &count))
        return sos_fail(sos, "the layout or the dump lacks the GC's counters");
    /* The server GC does not publish these. */
    if (gc_counter(sos->target->heap, 0, COUNTERS_GLOBAL, 0, &count))
        print_group(sos, 0, COUNTERS_GLOBAL);
    sos_begin_list(sos, "heaps");
    for (unsigned heap = 0; heap < heap_shape(sos->target->heap)->heap_count; heap++) {
        sos_begin_object(sos, NULL);
        sos_field(sos, "\nHeap ", "heap", as_number(heap));
        for (enum gc_counter_group group = COUNTERS_OF_PINS; group < COUNTER_GROUP_COUNT; group++)
            print_group(sos, heap, group);
        sos_end(sos);
    }
    return true;
}
