#include <inttypes.h>

#include "report/activity.h"
#include "report/screen.h"
#include "target/loaded/application.h"
#include "target/summary.h"

void report_summary(struct target *target, struct text *output)
{
    const struct dump *dump = target->dump;
    struct target_summary summary = target_summarize(target);
    if (target->runtime_image)
        text_append(output, ".NET ");
    if (target->clr && summary.runtime_version)
        text_format(output, "%s ", summary.runtime_version);
    if (target->clr && !summary.is_coreclr)
        text_format(output, "%s ", summary.runtime_kind);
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
        print(printer, STYLE_FAINT, "%s %s", check_status_name(check->status), check->id);
        for (; i + 1 < analysis->checks.count && check[1].status == check->status &&
               strcmp(check[1].reason, check->reason) == 0;
             i++)
            print(printer, STYLE_FAINT, ", %s", (++check)->id);
        print(printer, STYLE_FAINT, ": %s", check->reason);
        end_line(printer);
    }
}

static void print_header(struct printer *printer)
{
    struct target *target = printer->target;
    const char *application = application_name(target), *profiler = loaded_profiler(target);
    uint64_t heap_size = target_summarize(target).heap_size;
    struct text summary = {0};
    if (application)
        text_format(&summary, "%s on ", application);
    report_summary(target, &summary);
    if (heap_size) {
        text_append(&summary, ", GC heap ");
        text_append_size(&summary, heap_size);
    }
    if (profiler)
        text_format(&summary, ", profiler %s", profiler);
    print(printer, STYLE_STRONG, "%s", path_name(target->dump->path));
    print(printer, STYLE_PLAIN, "   %s", text_string(&summary));
    text_free(&summary);
    end_line(printer);
    end_line(printer);
}

/* A Known Issue matches any line of the report, so one that was filed under the vaguer signature still does. */
static void print_vaguer_signature(struct printer *printer, struct analysis *analysis)
{
    const struct finding *vaguer = vaguer_finding(analysis);
    if (vaguer)
        text_format(printer->output, "also known as: %s\n",
                    spell_signature(vaguer->id, vaguer->subject, &analysis->arena));
}

static void print_screen(struct printer *printer, struct analysis *analysis, size_t start)
{
    struct text footer = {0};
    struct printer below = {printer->target, &footer, printer->colour};
    print_findings(printer, analysis, FINDINGS_ON_SCREEN);
    print_activity(printer, analysis);
    end_line(&below);
    print_next_steps(&below, analysis);
    print_checks(&below, analysis);
    print_vaguer_signature(&below, analysis);
    size_t used = count_lines(printer->output, start) + count_lines(&footer, 0) + 1;
    print_telling_threads(printer, analysis, used < SCREEN_LINES ? SCREEN_LINES - used : 0);
    text_append(printer->output, text_string(&footer));
    text_free(&footer);
    cut_wide_lines(printer->output, start);
}

void report_text(struct analysis *analysis, const struct report_options *options, struct text *output)
{
    struct printer printer = {analysis->target, output, options->colour};
    size_t start = output->length;
    print_header(&printer);
    if (options->all_threads || options->everything) {
        print_findings(&printer, analysis, options->everything ? FINDINGS_ALL : FINDINGS_OF_EACH_KIND);
        if (options->everything)
            print_activity(&printer, analysis);
        print_every_thread(&printer);
        end_line(&printer);
        print_checks(&printer, analysis);
    } else {
        print_screen(&printer, analysis, start);
    }
    text_format(output, "signature: %s\n", report_signature(analysis));
}
