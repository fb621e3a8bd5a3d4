/* dumpheap -strings: equal strings, counted. */
#include "sos/heap/heap.h"

enum {
    CHARACTERS_SHOWN = 160,
};

static uint64_t hash_string(struct clr *clr, const struct typed_object *string)
{
    uint64_t hash = string->size, end = string->size - sizeof(uint64_t);
    for (uint64_t offset = clr_value_or_zero(clr, StringObject_m_FirstChar); offset < end; offset += 8) {
        uint64_t word = 0;
        size_t size = end - offset < sizeof word ? end - offset : sizeof word;
        if (string->bytes)
            memcpy(&word, string->bytes + offset, size);
        else if (!dump_read(clr->process->dump, string->address + offset, &word, size))
            break;
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash ? hash : 1;
}

void string_tally_add(struct sos *sos, struct string_tally *tally, const struct typed_object *string)
{
    uint64_t hash = hash_string(sos->clr, string);
    if (!map_has(&tally->place, hash)) {
        map_put_address(&tally->place, hash, tally->totals.count);
        vector_push(&tally->totals, (struct string_total){.example = string->address});
    }
    struct string_total *total = &tally->totals.items[map_get_address(&tally->place, hash)];
    total->count++;
    total->size += string->size;
}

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

static void append_beginning(struct clr *clr, uint64_t string, struct text *text)
{
    uint8_t units[2 * CHARACTERS_SHOWN];
    uint64_t length = clr_read_or_zero(clr, string, StringObject_m_StringLength);
    size_t size = length < CHARACTERS_SHOWN ? 2 * length : sizeof units;
    if (dump_read(clr->process->dump, string + clr_value_or_zero(clr, StringObject_m_FirstChar), units, size))
        text_append_utf16(text, (struct bytes){units, size});
    text_append(text, length > CHARACTERS_SHOWN ? "..." : "");
}

void print_string_totals(struct sos *sos, struct string_tally *tally, bool by_count)
{
    static const struct sos_column COLUMNS[] = {
        {"Count", "count", 14}, {"TotalSize", "size", 14}, {"String", "text", 0}, {NULL, "example", 0}};
    struct text text = {0};
    map_free(&tally->place);
    vector_sort(&tally->totals, by_count ? compare_counts : compare_sizes);
    sos_line(sos, "Statistics:");
    sos_table(sos, "strings", COLUMNS);
    vector_each (total, &tally->totals) {
        if (sos_stopped(sos))
            break;
        text_truncate(&text, 0);
        append_beginning(sos->clr, total->example, &text);
        sos_row(sos, COLUMNS, as_count(total->count), as_count(total->size), as_string(text_string(&text)),
                as_hex(total->example, 0));
    }
    sos_end(sos);
    text_free(&text);
    vector_free(&tally->totals);
}
