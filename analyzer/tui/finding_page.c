/* The findings, and the evidence for one of them. */
#include "tui/address.h"
#include "tui/page.h"

enum {
    DETAIL_INDENT = 2,
    MOST_THREADS_LISTED = 64,
};

static void add_detail_rows(struct page *page, const struct finding *finding, struct link link)
{
    vector_each (detail, &finding->details) {
        line_format(page_add(page, link), INK_PLAIN, "%*s%s", DETAIL_INDENT, "", *detail);
        page_wrap(page, 2 * DETAIL_INDENT);
    }
}

static void add_headline(struct page *page, const struct finding *finding, struct link link)
{
    static const enum ink INKS[] = {INK_ERROR, INK_WARNING, INK_NOTE};
    struct line *line = page_add(page, link);
    line_append(line, INKS[finding->severity], severity_name(finding->severity));
    line_format(line, INK_STRONG, " %s: ", finding->id);
    line_append(line, INK_PLAIN, finding->message);
}

void add_finding_rows(struct page *page, const struct finding *finding, bool whole)
{
    struct link link = {.kind = LINK_FINDING, .finding = finding, .address = finding->damage.address};
    add_headline(page, finding, link);
    if (whole) {
        page_wrap(page, DETAIL_INDENT);
        add_detail_rows(page, finding, link);
    }
}

void build_findings(struct page *page, struct link link)
{
    (void)link;
    struct analysis *analysis = page->browser->analysis;
    page_name(page, "findings");
    if (!analysis->findings.count || analysis->findings.items[0]->severity == SEVERITY_NOTE)
        page_heading(page, "no crash, corruption or deadlock found");
    vector_each (finding, &analysis->findings)
        add_finding_rows(page, *finding, true);
    page_heading(page, "Checks");
    vector_each (check, &analysis->checks) {
        struct line *line = page_label(page, check->id, (struct link){0});
        line_append(line, check->status == CHECK_RAN ? INK_PLAIN : INK_WARNING, check_status_name(check->status));
        if (check->noun && check->status != CHECK_SKIPPED)
            line_format(line, INK_PLAIN, " on %" PRIu64 " %s", check->examined, check->noun);
        if (check->status != CHECK_RAN)
            line_format(line, INK_PLAIN, ": %s", check->reason);
        page_wrap(page, LABEL_WIDTH);
    }
    page_gap(page);
    page_fact(page, "signature", (struct link){0}, "%s", report_signature(analysis));
}

static void add_evidence_rows(struct page *page, const char *key, json_t *value)
{
    const char *string = json_string_value(value), *inner_key;
    char *end = NULL;
    uint64_t address = string && starts_with(string, "0x") ? strtoull(string, &end, 16) : 0;
    json_t *inner;
    if (address && !*end) {
        page_pointer(page, key, LINK_ADDRESS, address);
    } else if (string) {
        page_fact(page, key, (struct link){0}, "%s", string);
    } else if (json_is_integer(value)) {
        page_fact(page, key, (struct link){0}, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_boolean(value)) {
        page_fact(page, key, (struct link){0}, "%s", json_is_true(value) ? "yes" : "no");
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++)
            add_evidence_rows(page, i ? "" : key, json_array_get(value, i));
    } else {
        json_object_foreach (value, inner_key, inner)
            add_evidence_rows(page, inner_key, inner);
    }
}

void build_finding(struct page *page, struct link link)
{
    const struct finding *finding = link.finding;
    page_name(page, "%s", finding->id);
    add_headline(page, finding, (struct link){0});
    page_wrap(page, DETAIL_INDENT);
    add_detail_rows(page, finding, (struct link){0});
    page_gap(page);
    if (finding->damage.address) {
        struct line *line = page_label(page, "word", damage_link(page->browser, finding));
        line_format(line, INK_PLAIN, "at 0x%" PRIx64 "  ", finding->damage.address);
        append_damage(finding, line);
        page_offer_start(page, START_DAMAGE);
    }
    for (size_t i = 0; i < finding->threads.count && i < MOST_THREADS_LISTED; i++)
        append_thread_title(page->browser, finding->threads.items[i],
                            page_label(page, "thread", link_to_thread(finding->threads.items[i])));
    if (finding->threads.count > MOST_THREADS_LISTED)
        page_fact(page, "thread", (struct link){0}, "and %zu more", finding->threads.count - MOST_THREADS_LISTED);
    if (json_object_size(finding->evidence))
        page_heading(page, "Evidence");
    add_evidence_rows(page, "", finding->evidence);
}
