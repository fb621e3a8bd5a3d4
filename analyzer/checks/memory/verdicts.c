#include "checks/memory/verdicts.h"

#include "clr/objects/strings.h"
#include "target/memory/duplicates.h"

enum {
    LEAST_DUPLICATE_BYTES = 8 * MEGABYTE,
    CHARACTERS_SHOWN = 60,
};

const char *describe_size(struct check *check, uint64_t bytes)
{
    struct text text = {0};
    text_append_size(&text, bytes);
    return text_finish(&text, &check->analysis->arena);
}

const char *describe_count(struct check *check, uint64_t count)
{
    struct text text = {0};
    text_append_count(&text, count);
    return text_finish(&text, &check->analysis->arena);
}

const char *describe_holder(struct check *check, const struct holder *holder)
{
    bool is_static = holder->root_kind == LABEL_STATIC || holder->root_kind == LABEL_THREAD_STATIC;
    if (holder->shared && !holder->others_named)
        return arena_format(&check->analysis->arena, "%s and other references", holder->name);
    if (!is_static || holder->shared || !holder->named_from_root)
        return holder->name;
    return arena_format(&check->analysis->arena, "the %sstatic %s", holder->root_kind == LABEL_STATIC ? "" : "thread ",
                        holder->name);
}

void add_number(struct finding *finding, const char *key, uint64_t number)
{
    add_evidence(finding, key, json_integer((json_int_t)number));
}

void add_holder(struct check *check, struct finding *finding, const char *name, const string_list *path, uint64_t bytes)
{
    struct text line = {0};
    append_short_path(path, &line);
    add_detail(check, finding, "%s", text_string(&line));
    text_free(&line);
    add_evidence(finding, "holder", json_text(name));
    add_evidence(finding, "path", json_texts(path));
    add_number(finding, "bytes", bytes);
}

static void judge_strings(struct check *check, const struct memory_usage *usage)
{
    uint64_t least = usage->ownership->heap.total.live / 4, type = clr_string_type(check->clr), bytes = 0;
    least = least > LEAST_DUPLICATE_BYTES ? least : LEAST_DUPLICATE_BYTES;
    vector_each (used, &usage->ownership->heap.types)
        bytes += used->type && used->type->method_table == type ? used->live_bytes : 0;
    struct duplicate_strings copies =
        bytes >= least ? find_duplicate_strings(usage->ownership) : (struct duplicate_strings){0};
    if (copies.bytes < least)
        return;
    struct finding *finding =
        add_finding(check, FINDING_MEMORY_DUPLICATE_STRINGS, "at least %s live strings, or %s, are copies of others",
                    describe_count(check, copies.count), describe_size(check, copies.bytes));
    struct text text = {0};
    string_append(check->clr, copies.example, CHARACTERS_SHOWN, &text);
    add_detail(check, finding, "%s copies of \"%s\"; dumpheap -stat -strings lists all",
               describe_count(check, copies.example_copies), text_string(&text));
    add_number(finding, "count", copies.count);
    add_number(finding, "bytes", copies.bytes);
    add_evidence(finding, "example", json_text(text_string(&text)));
    text_free(&text);
}

static void add_gap(struct check *check, const char *reason, const char *consequence)
{
    struct finding *finding = add_finding(check, FINDING_MEMORY_INCOMPLETE, "%s, so %s", reason, consequence);
    add_evidence(finding, "reason", json_text(reason));
}

static void report_gaps(struct check *check, const struct memory_usage *usage)
{
    const struct ownership *ownership = usage->ownership;
    if (!ownership) {
        add_gap(check, usage->heap_problem.message, "what is alive and what holds it cannot be known");
        return;
    }
    if (ownership->scan->shape->problem)
        add_gap(check, ownership->scan->shape->problem, "some objects are missing");
    if (usage->skipped_bytes)
        add_gap(check,
                arena_format(&check->analysis->arena, "%s of the heap are absent, damaged or being changed",
                             describe_size(check, usage->skipped_bytes)),
                "what only they refer to counts as dead");
    if (!ownership->has_handles)
        add_gap(check, "the GC's handle tables cannot be read", "what only handles hold counts as dead");
}

static void judge(struct check *check, const void *context)
{
    const struct memory_usage *usage = context;
    report_gaps(check, usage);
    if (usage->ownership) {
        judge_holders(check, usage);
        judge_free_space(check, usage);
        judge_strings(check, usage);
        judge_assemblies(check, usage);
    }
    judge_native_memory(check, usage);
    report_exhaustion(check, usage);
}

struct analysis *judge_memory(const struct memory_usage *usage, const struct analysis_options *options)
{
    return analysis_run_one(usage->target, options, judge, usage);
}
