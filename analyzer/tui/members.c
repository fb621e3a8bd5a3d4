/* A runtime structure member by member, as the layout describes it. */
#include "clr/members.h"
#include "tui/address.h"
#include "tui/page.h"

enum {
    EXPLANATION_INDENT = 9,
    EXPLANATION_VALUE = 19,
    DAMAGE_WIDTH = 58, /* of an offset, a word and its expected value */
};

static void add_explanation(struct page *page, const char *label, uint64_t value)
{
    struct line *line = page_add(page, link_to(LINK_ADDRESS, value));
    line_pad(line, EXPLANATION_INDENT);
    line_append(line, value ? INK_LINK : INK_FAINT, label);
    line_pad(line, EXPLANATION_VALUE);
    line_format(line, INK_PLAIN, "0x%" PRIx64 "  ", value);
    append_address_meaning(page->browser, value, line);
    page_wrap(page, EXPLANATION_VALUE);
}

static void add_damage_rows(struct page *page, struct line *line, const struct finding *finding, uint64_t value,
                            bool is_pointer)
{
    line->link = (struct link){.kind = LINK_FINDING, .finding = finding, .address = finding->damage.address};
    line_format(line, INK_DAMAGE, "0x%" PRIx64, value);
    line_append(line, INK_PLAIN, "  ");
    append_damage(finding, line);
    page_offer_start(page, START_DAMAGE);
    page_wrap(page, EXPLANATION_VALUE);
    if (is_pointer)
        add_explanation(page, "found", value);
    if (finding->damage.expected)
        add_explanation(page, "expected", finding->damage.expected);
}

void add_word_rows(struct page *page, struct line *labelled, uint64_t address, size_t size)
{
    struct browser *browser = page->browser;
    uint64_t value = 0;
    enum memory_status status = process_read(browser->target->process, address, &value, size);
    const struct finding *finding = damage_within(browser, address, size);
    labelled->link = link_to(LINK_MEMORY, address);
    if (!memory_readable(status)) {
        line_format(labelled, INK_FAINT, "(%s)", memory_status_name(status));
    } else if (finding) {
        add_damage_rows(page, labelled, finding, value, size == sizeof value);
    } else if (size == sizeof value && address_is_known(browser, value)) {
        labelled->link = link_to(LINK_ADDRESS, value);
        line_format(labelled, INK_LINK, "0x%" PRIx64, value);
        line_append(labelled, INK_PLAIN, "  ");
        append_address_meaning(browser, value, labelled);
    } else {
        line_format(labelled, INK_PLAIN, value < 10 ? "%" PRIu64 : "0x%" PRIx64, value);
        if (value >= 10 && value <= INT32_MAX)
            line_format(labelled, INK_FAINT, "  %" PRIu64, value);
    }
}

void add_member_rows(struct page *page, const char *structure, uint64_t base)
{
    member_list members = clr_structure_members(page->browser->clr, structure);
    size_t widest = 0;
    vector_each (member, &members)
        if (member->size <= sizeof(uint64_t) && strlen(member->name) > widest)
            widest = strlen(member->name);
    page_gap(page);
    vector_each (member, &members) {
        if (member->size > sizeof(uint64_t))
            continue;
        struct line *line = page_add(page, (struct link){0});
        bool precedes = member->offset > INT64_MAX;
        line_format(line, INK_FAINT, "%c0x%03" PRIx64 " ", precedes ? '-' : '+',
                    precedes ? -member->offset : member->offset);
        /* A corrupted word needs the room for its expected value. */
        bool is_aligned =
            page->width >= widest + DAMAGE_WIDTH || !damage_within(page->browser, base + member->offset, member->size);
        line_format(line, INK_PLAIN, "%-*s ", is_aligned ? (int)widest : 0, member->name);
        add_word_rows(page, line, base + member->offset, member->size);
    }
    vector_free(&members);
}
