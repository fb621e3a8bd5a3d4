#include <limits.h>

#include "report/screen.h"

enum {
    MOST_OF_A_KIND_SHOWN = 3,
    INDENT = 7,
    MESSAGE_LINES = 3,
    LONE_MESSAGE_LINES = 7, /* when no details are pushed down by it */
    DETAIL_LINES = 2,
    LINES_WITH_DETAILS = 16, /* later findings get their first line only */
    MOST_LINES = 22,
};

static void print_label(struct printer *printer, const struct finding *finding)
{
    static const enum style STYLES[] = {STYLE_ERROR, STYLE_WARNING, STYLE_NOTE};
    print(printer, STYLES[finding->severity], "%-6s", severity_name(finding->severity));
    print(printer, STYLE_STRONG, " %s:", finding->id);
    print(printer, STYLE_PLAIN, " ");
}

void print_finding(struct printer *printer, const struct finding *finding)
{
    print_label(printer, finding);
    print(printer, STYLE_PLAIN, "%s", finding->message);
    end_line(printer);
    vector_each (line, &finding->details) {
        print(printer, STYLE_PLAIN, "%*s%s", INDENT, "", *line);
        end_line(printer);
    }
}

/* `room` is for its details. */
static void print_finding_on_screen(struct printer *printer, const struct finding *finding, size_t room)
{
    size_t start = printer->output->length;
    print_label(printer, finding);
    print_wrapped(printer, finding->message, INDENT + strlen(finding->id) + 3, INDENT + 2,
                  !room                        ? 1
                  : finding->details.count > 1 ? MESSAGE_LINES
                                               : LONE_MESSAGE_LINES);
    for (size_t i = 0; room && i < finding->details.count; i++) {
        if (count_lines(printer->output, start) > room && i + 1 < finding->details.count) {
            print(printer, STYLE_FAINT, "%*sand %zu more lines; --all shows them", INDENT, "",
                  finding->details.count - i);
            end_line(printer);
            break;
        }
        print(printer, STYLE_PLAIN, "%*s", INDENT, "");
        print_wrapped(printer, finding->details.items[i], INDENT, INDENT + 2, DETAIL_LINES);
    }
}

static void print_absence(struct printer *printer, const struct analysis *analysis)
{
    if (!analysis->findings.count || analysis->findings.items[0]->kind >= FINDING_PRECODE_RESET) {
        bool partial = analysis_find(analysis, FINDING_TRUNCATED) || analysis_find(analysis, FINDING_UNKNOWN_LAYOUT);
        print(printer, STYLE_STRONG, "no crash, corruption or deadlock found%s",
              partial ? " in what could be read" : "");
        end_line(printer);
    }
}

void print_findings(struct printer *printer, const struct analysis *analysis, enum findings_detail detail)
{
    unsigned seen[FINDING_KIND_COUNT] = {0};
    size_t start = printer->output->length, unseen = 0;
    const struct finding *vaguer = vaguer_finding(analysis);
    print_absence(printer, analysis);
    vector_each (entry, &analysis->findings) {
        const struct finding *finding = *entry;
        unsigned shown = detail == FINDINGS_ALL               ? UINT_MAX
                         : finding->severity == SEVERITY_NOTE ? 1
                                                              : MOST_OF_A_KIND_SHOWN;
        unsigned place = seen[finding->kind]++;
        size_t used = detail == FINDINGS_ON_SCREEN && place <= shown ? count_lines(printer->output, start) : 0;
        if (used >= MOST_LINES) {
            unseen += place < shown ? 1 : analysis->finding_counts[finding->kind] - shown;
        } else if (place == shown) {
            print(printer, STYLE_FAINT, "%*sand %u more %s; --json lists them", INDENT, "",
                  analysis->finding_counts[finding->kind] - shown, finding->id);
            end_line(printer);
        } else if (place < shown && detail == FINDINGS_ON_SCREEN) {
            print_finding_on_screen(printer, finding,
                                    finding == vaguer || used >= LINES_WITH_DETAILS ? 0 : LINES_WITH_DETAILS - used);
        } else if (place < shown) {
            print_finding(printer, finding);
        }
    }
    if (unseen) {
        print(printer, STYLE_FAINT, "%*sand %zu more findings; --all shows them", INDENT, "", unseen);
        end_line(printer);
    }
}
