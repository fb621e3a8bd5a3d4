#include <inttypes.h>

#include "report/activity.h"
#include "report/text_stack.h"
#include "target/crash.h"
#include "target/groups.h"
#include "target/summary.h"

enum {
    MOST_OF_A_KIND_SHOWN = 3,
    MOST_THREADS_SHOWN = 8,
    MOST_GROUPS_SHOWN = 12,
};

void report_summary(struct target *target, struct text *output)
{
    const struct dump *dump = target->dump;
    struct target_summary summary = target_summarize(target);
    if (target->runtime_image)
        text_append(output, ".NET ");
    if (target->clr && summary.runtime_version)
        text_format(output, "%s ", summary.runtime_version);
    text_format(output, "%s-%s, ", system_name(target->process->system), dump->arch->name);
    if (dump->format == DUMP_MINIDUMP)
        text_append(output, minidump_extent_name(dump->extent));
    else if (dump->producer == PRODUCER_CREATEDUMP)
        text_append(output, summary.heap_saved ? "createdump with heap" : "createdump");
    else
        text_format(output, "%s core",
                    dump->producer == PRODUCER_UNKNOWN ? dump_format_name(dump->format)
                                                       : dump_producer_name(dump->producer));
    if (dump->pid)
        text_format(output, ", pid %" PRIu64, dump->pid);
    text_format(output, ", %zu thread%s", target->os_thread_count, target->os_thread_count == 1 ? "" : "s");
    if (target->clr)
        text_format(output, " (%zu managed)", summary.managed_threads);
    else if (!target->runtime_image)
        text_append(output, ", no .NET runtime found");
    if (summary.layout_remark)
        text_format(output, ", %s", summary.layout_remark);
}

void print_finding(struct printer *printer, const struct finding *finding)
{
    static const enum style STYLES[] = {STYLE_ERROR, STYLE_WARNING, STYLE_NOTE};
    print(printer, STYLES[finding->severity], "%-6s", severity_name(finding->severity));
    print(printer, STYLE_STRONG, " %s:", finding->id);
    print(printer, STYLE_PLAIN, " %s", finding->message);
    end_line(printer);
    vector_each (line, &finding->details) {
        print(printer, STYLE_PLAIN, "       %s", *line);
        end_line(printer);
    }
}

static void print_findings(struct printer *printer, const struct analysis *analysis)
{
    unsigned seen[FINDING_KIND_COUNT] = {0};
    if (!analysis->findings.count || analysis->findings.items[0]->kind >= FINDING_PRECODE_RESET) {
        bool partial = analysis_find(analysis, FINDING_TRUNCATED) || analysis_find(analysis, FINDING_UNKNOWN_LAYOUT);
        print(printer, STYLE_STRONG, "no crash, corruption or deadlock found%s",
              partial ? " in what could be read" : "");
        end_line(printer);
    }
    vector_each (entry, &analysis->findings) {
        const struct finding *finding = *entry;
        unsigned shown = finding->severity == SEVERITY_NOTE ? 1 : MOST_OF_A_KIND_SHOWN;
        unsigned place = seen[finding->kind]++;
        if (place < shown) {
            print_finding(printer, finding);
        } else if (place == shown) {
            print(printer, STYLE_FAINT, "       and %u more %s; --json lists them",
                  analysis->finding_counts[finding->kind] - shown, finding->id);
            end_line(printer);
        }
    }
}

static void print_named_threads(struct printer *printer, const struct analysis *analysis, struct map *shown)
{
    const struct crash *crash = target_crash(printer->target);
    if (crash && crash->thread && !crash->from_outside && map_add(shown, (uintptr_t)crash->thread)) {
        end_line(printer);
        print_threads(printer, &crash->thread, 1, STACK_SHORTENED);
    }
    vector_each (finding, &analysis->findings) {
        vector_each (thread, &(*finding)->threads) {
            if ((*finding)->severity == SEVERITY_NOTE || shown->count >= MOST_THREADS_SHOWN ||
                !map_add(shown, (uintptr_t)*thread))
                continue;
            end_line(printer);
            print_threads(printer, thread, 1, STACK_SHORTENED);
        }
    }
}

static bool runs_managed_code(const struct thread_group *group)
{
    vector_each (frame, &group->threads.items[0]->stack->frames)
        if (frame->kind == FRAME_MANAGED)
            return true;
    return false;
}

/* In a .NET process, the threads without managed frames are the runtime's own helpers, and only counted. */
static void print_other_threads(struct printer *printer, const struct map *shown)
{
    thread_groups groups = group_threads(printer->target, shown);
    size_t printed = 0, hidden = 0;
    vector_each (group, &groups) {
        if (printed >= MOST_GROUPS_SHOWN || (printer->target->clr && !runs_managed_code(group))) {
            hidden += group->threads.count;
            continue;
        }
        if (!printed++ || !shown->count)
            end_line(printer);
        print_threads(printer, group->threads.items, group->threads.count,
                      shown->count ? STACK_BRIEF : STACK_SHORTENED);
    }
    if (hidden) {
        end_line(printer);
        print(printer, STYLE_FAINT, "%zu more thread%s; --threads shows every frame of every thread", hidden,
              hidden == 1 ? "" : "s");
        end_line(printer);
    }
    thread_groups_free(&groups);
}

static void print_checks(struct printer *printer, const struct analysis *analysis)
{
    struct text counts = {0};
    vector_each (check, &analysis->checks) {
        if (!check->noun || check->status == CHECK_SKIPPED)
            continue;
        text_append(&counts, counts.length ? ", " : "checked ");
        text_append_count(&counts, check->examined);
        text_format(&counts, " %s", check->noun);
    }
    if (counts.length) {
        print(printer, STYLE_PLAIN, "%s", text_string(&counts));
        end_line(printer);
    }
    text_free(&counts);
    for (size_t i = 0; i < analysis->checks.count; i++) {
        const struct check_result *check = &analysis->checks.items[i];
        if (check->status == CHECK_RAN || (check->status == CHECK_SKIPPED && !printer->target->clr))
            continue;
        print(printer, STYLE_FAINT, "%s %s", check->status == CHECK_SKIPPED ? "skipped" : "partial", check->id);
        for (; i + 1 < analysis->checks.count && check[1].status == check->status &&
               strcmp(check[1].reason, check->reason) == 0;
             i++)
            print(printer, STYLE_FAINT, ", %s", (++check)->id);
        print(printer, STYLE_FAINT, ": %s", check->reason);
        end_line(printer);
    }
}

void report_text(struct analysis *analysis, const struct report_options *options, struct text *output)
{
    struct target *target = analysis->target;
    struct printer printer = {target, output, options->colour};
    struct text summary = {0};
    report_summary(target, &summary);
    print(&printer, STYLE_STRONG, "%s", path_name(target->dump->path));
    print(&printer, STYLE_PLAIN, "   %s", text_string(&summary));
    text_free(&summary);
    end_line(&printer);
    end_line(&printer);
    print_findings(&printer, analysis);
    print_activity(&printer, analysis);
    if (options->all_threads) {
        print_every_thread(&printer);
    } else {
        struct map shown = {0};
        print_named_threads(&printer, analysis, &shown);
        print_other_threads(&printer, &shown);
        map_free(&shown);
    }
    end_line(&printer);
    print_checks(&printer, analysis);
    text_format(output, "signature: %s\n", report_signature(analysis));
}
