/* What the steps of a calibration share. They read only the dump, since most of what they try is no pointer. */
#pragma once

#include "layout/layout.h"

enum {
    SAMPLE_SIZE = 48,
};

struct calibration {
    struct process *process;
    const address_list *roots;
    struct layout *found;
    address_list threads, types; /* samples */
    uint64_t core_library;       /* its Module */
};

enum testimony {
    AGAINST,
    SILENT,
    FOR,
};

/* What one structure says to the claim that a member lies at this offset. */
typedef enum testimony witness(const struct calibration *state, uint64_t structure, uint64_t offset);

/* Gives the key the offset below `end` that most of the sample speak for, if more do than speak against it. */
bool put_to_vote(struct calibration *state, enum layout_key key, const address_list *sample, uint64_t end,
                 witness *ask);
/* The addresses at which a global may lie: the known one, or else all roots. The result borrows them. */
address_list places_of(struct calibration *state, enum layout_key global);
/* Entries from all over one of a module's lookup maps. `rows` may be NULL. */
void sample_map(const struct calibration *state, uint64_t map, address_list *entries, address_list *rows);
uint32_t map_rows(const struct calibration *state, uint64_t map);
uint64_t map_entry(const struct calibration *state, uint64_t map, uint64_t row);

/* These give 0 for what the dump lacks. */
uint64_t number_at(const struct calibration *state, uint64_t address, size_t size);
uint64_t member_of(const struct calibration *state, uint64_t structure, enum layout_key member);
/* NULL unless a printable string lies there. */
const char *text_at(const struct calibration *state, uint64_t address);
/* Aligned, and in the dump. */
bool is_pointer(const struct calibration *state, uint64_t value);
bool sample_holds(const address_list *sample, uint64_t value);

static inline uint64_t word_at(const struct calibration *state, uint64_t address)
{
    return number_at(state, address, sizeof(uint64_t));
}

static inline uint64_t offset_of(const struct calibration *state, enum layout_key key)
{
    return state->found->value[key];
}

static inline enum testimony for_if(bool holds)
{
    return holds ? FOR : AGAINST;
}

/* The steps, in their order. */
void calibrate_threads(struct calibration *state);
bool calibrate_types(struct calibration *state);
void calibrate_methods(struct calibration *state);
void calibrate_modules(struct calibration *state);

/* For the steps after those that found them. */
bool is_method_table(const struct calibration *state, uint64_t address);
bool is_type_definition(const struct calibration *state, uint64_t table);
bool is_method_desc(const struct calibration *state, uint64_t address);
