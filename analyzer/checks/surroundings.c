/* Clues to who wrote a damaged word: the other places that hold its value, and the words beside it. */
#include "base/budgets.h"
#include "checks/check.h"
#include "dump/value_search.h"
#include "target/whatis.h"

enum {
    HOLDERS_IN_TEXT = 3,
    HOLDERS_IN_EVIDENCE = 16,
    WORDS_ON_EACH_SIDE = 2,
    LEAST_TELLING_VALUE = 1 << 16, /* a smaller number is everywhere */
};

static json_t *place_json(uint64_t address, const char *description)
{
    return json_pack("{s:o, s:o}", "address", json_address(address), "description", json_text(description));
}

/* Copies in one structure, or in the damaged stretch itself, count as one place. */
static void add_holders(struct check *check, struct finding *finding)
{
    struct arena *arena = &check->analysis->arena;
    uint64_t value = finding->damage.found, count = 0, last_start = 0, last_hit = 0;
    struct value_search search = {.dump = check->target->dump, .first = value, .last = value, .width = sizeof value};
    address_list hits = {0};
    json_t *places = json_array();
    while (search.searched < MAX_HOLDER_SEARCH && value_search_next(&search, &hits)) {
        vector_each (hit, &hits) {
            bool follows = *hit == last_hit + sizeof value;
            last_hit = *hit;
            count += *hit != finding->damage.address;
            if (follows || *hit == finding->damage.address || json_array_size(places) == HOLDERS_IN_EVIDENCE)
                continue;
            struct identity identity = whatis(check->target, *hit, arena);
            if (identity.start == last_start)
                continue;
            last_start = identity.start;
            if (json_array_size(places) < HOLDERS_IN_TEXT)
                add_detail(check, finding, "the same value is at 0x%" PRIx64 ": %s", *hit,
                           identity.decimal_description);
            json_array_append_new(places, place_json(*hit, identity.decimal_description));
        }
    }
    const char *where = search.searched < search.total ? "in the first GiB of the dump" : "in the dump";
    if (!count)
        add_detail(check, finding, "no other word %s has this value", where);
    else if (count > HOLDERS_IN_TEXT)
        add_detail(check, finding, "%" PRIu64 " other words %s have this value; findrefs lists them", count, where);
    add_evidence(finding, "other_holders", places);
    add_evidence(finding, "other_holder_count", json_integer((json_int_t)count));
    vector_free(&hits);
}

static void add_neighbours(struct check *check, struct finding *finding)
{
    uint64_t middle = finding->damage.address & ~UINT64_C(7);
    struct text line = {0};
    json_t *words = json_array();
    for (int i = -WORDS_ON_EACH_SIDE; i <= WORDS_ON_EACH_SIDE; i++) {
        uint64_t address = middle + (uint64_t)i * sizeof(uint64_t), value;
        if (!process_read_u64(check->target->process, address, &value)) {
            text_append(&line, " ?");
            continue;
        }
        struct identity identity = whatis(check->target, value, &check->analysis->arena);
        json_t *word = place_json(address, identity.kind == IDENTITY_NONE ? NULL : identity.decimal_description);
        json_object_set_new(word, "value", json_address(value));
        json_array_append_new(words, word);
        text_format(&line, i ? " %016" PRIx64 : " [%016" PRIx64 "]", value);
    }
    add_detail(check, finding, "around it:%s", text_string(&line));
    add_evidence(finding, "around", words);
    text_free(&line);
}

void add_surroundings(struct analysis *analysis, struct finding *finding)
{
    struct check check = {.analysis = analysis, .target = analysis->target, .clr = analysis->target->clr};
    if (!finding->damage.address || !json_object_get(finding->evidence, "pattern"))
        return;
    add_neighbours(&check, finding);
    uint64_t found = finding->damage.found;
    bool is_type = check.clr && method_table_validity(check.clr, found) == VALID;
    if (found >= LEAST_TELLING_VALUE && -found >= LEAST_TELLING_VALUE && !is_type)
        add_holders(&check, finding);
}
