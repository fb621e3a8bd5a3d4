/* dumpheap -strings: equal strings, counted. */
#include "clr/objects/strings.h"
#include "sos/heap/heap.h"

enum {
    CHARACTERS_SHOWN = 160,
};

static int compare_sizes(const void *left, const void *right)
{
    const struct string_total *one = left, *other = right;
    return one->size != other->size ? compare_u64(one->size, other->size) : compare_u64(one->example, other->example);
}

static int compare_counts(const void *left, const void *right)
{
    const struct string_total *one = left, *other = right;
    return one->count != other->count ? compare_u64(one->count, other->count) : compare_sizes(left, right);
}

void print_string_totals(struct sos *sos, struct string_tally *tally, bool by_count)
{
    static const struct sos_column COLUMNS[] = {
        {"Count", "count", 14}, {"TotalSize", "size", 14}, {"String", "text", 0}, {NULL, "example", 0}};
    struct text text = {0};
    vector_sort(&tally->totals, by_count ? compare_counts : compare_sizes);
    sos_line(sos, "Statistics:");
    sos_table(sos, "strings", COLUMNS);
    vector_each (total, &tally->totals) {
        if (sos_stopped(sos))
            break;
        text_truncate(&text, 0);
        string_append(sos->clr, total->example, CHARACTERS_SHOWN, &text);
        sos_row(sos, COLUMNS, as_count(total->count), as_count(total->size), as_string(text_string(&text)),
                as_hex(total->example, 0));
    }
    sos_end(sos);
    text_free(&text);
    string_tally_free(tally);
}
