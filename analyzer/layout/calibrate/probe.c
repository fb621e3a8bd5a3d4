#include "layout/calibrate/probe.h"

#include <ctype.h>

enum {
    /* struct LookupMapBase */
    MAP_TABLE = 8,
    MAP_COUNT = 16,
    MAP_ENTRY_FLAGS = 7,
    MOST_MAP_ROWS = 1 << 18,
    LONGEST_TEXT = 1024,
    SHORTEST_TEXT = 2,
};

uint64_t number_at(const struct calibration *state, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return dump_read(state->process->dump, address, &value, size) ? value : 0;
}

uint64_t member_of(const struct calibration *state, uint64_t structure, enum layout_key member)
{
    return structure && state->found->has[member]
               ? number_at(state, structure + offset_of(state, member), layout_keys[member].size)
               : 0;
}

const char *text_at(const struct calibration *state, uint64_t address)
{
    struct bytes view = dump_view(state->process->dump, address);
    size_t length = 0;
    while (length < LONGEST_TEXT && isprint(bytes_u8(view, length)))
        length++;
    return length >= SHORTEST_TEXT && length < view.size && !view.data[length] ? (const char *)view.data : NULL;
}

bool is_pointer(const struct calibration *state, uint64_t value)
{
    return value && value % 8 == 0 && dump_status(state->process->dump, value) == MEMORY_PRESENT;
}

bool sample_holds(const address_list *sample, uint64_t value)
{
    vector_each (item, sample)
        if (*item == value)
            return true;
    return false;
}

bool put_to_vote(struct calibration *state, enum layout_key key, const address_list *sample, uint64_t end, witness *ask)
{
    size_t best = 0;
    for (uint64_t offset = 0; offset < end && best < sample->count; offset += layout_keys[key].size) {
        size_t votes[FOR + 1] = {0};
        for (size_t i = 0; i < sample->count && 2 * votes[AGAINST] < sample->count; i++)
            votes[ask(state, sample->items[i], offset)]++;
        if (votes[FOR] > votes[AGAINST] && votes[FOR] > best) {
            best = votes[FOR];
            layout_set(state->found, key, offset);
        }
    }
    return best;
}

address_list places_of(struct calibration *state, enum layout_key global)
{
    return state->found->has[global] ? (address_list){.items = &state->found->value[global], .count = 1}
                                     : *state->roots;
}

uint32_t map_rows(const struct calibration *state, uint64_t map)
{
    uint64_t rows = number_at(state, map + MAP_COUNT, 4);
    return rows <= MOST_MAP_ROWS && word_at(state, map + MAP_TABLE) ? (uint32_t)rows : 0;
}

uint64_t map_entry(const struct calibration *state, uint64_t map, uint64_t row)
{
    return word_at(state, word_at(state, map + MAP_TABLE) + 8 * row) & ~(uint64_t)MAP_ENTRY_FLAGS;
}

/* Takes the last entry of each stretch of rows, since the first method of a chunk proves less than the others. */
void sample_map(const struct calibration *state, uint64_t map, address_list *entries, address_list *rows)
{
    uint64_t count = map_rows(state, map), stretch = count / SAMPLE_SIZE + 1, table = word_at(state, map + MAP_TABLE);
    for (uint64_t first = 0; first < count; first += stretch) {
        for (uint64_t row = first + stretch < count ? first + stretch : count; row-- > first;) {
            uint64_t entry = word_at(state, table + 8 * row) & ~(uint64_t)MAP_ENTRY_FLAGS;
            if (!entry)
                continue;
            vector_push(entries, entry);
            if (rows)
                vector_push(rows, row);
            break;
        }
    }
}
