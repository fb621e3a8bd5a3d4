#include "tui/address.h"

#include "clr/code/precode.h"
#include "clr/types/chunk_owner.h"
#include "target/whatis.h"
#include "tui/page.h"

enum {
    LARGEST_STRUCTURE = 1 << 14,
};

/* The structures that have a page. */
static const struct structure {
    enum identity_kind identity;
    enum link_kind link;
    enum layout_key any_member;
} STRUCTURES[] = {
    {IDENTITY_METHOD, LINK_METHOD, MethodDesc_m_wFlags},
    {IDENTITY_CHUNK, LINK_CHUNK, MethodDescChunk_m_next},
    {IDENTITY_METHOD_TABLE, LINK_METHOD_TABLE, MethodTable_m_dwFlags},
    {IDENTITY_CLASS, LINK_CLASS, EEClass_m_pChunks},
    {IDENTITY_MODULE, LINK_MODULE, Module_m_pSimpleName},
    {IDENTITY_THREAD, LINK_RUNTIME_THREAD, Thread_m_State},
    {IDENTITY_THREAD_STORE, LINK_THREAD_STORE, ThreadStore_m_ThreadList},
};

bool address_is_known(const struct browser *browser, uint64_t address)
{
    const struct dump *dump = browser->target->dump;
    return dump_segment_at(dump, address) || dump_mapping_at(dump, address);
}

static const struct identity *identify(struct browser *browser, uint64_t address)
{
    struct identity *identity = map_get(&browser->identities, address);
    if (!identity) {
        identity = arena_new(&browser->arena, struct identity);
        *identity = whatis(browser->target, address, &browser->arena);
        map_put(&browser->identities, address, identity);
    }
    return identity;
}

void append_address_meaning(struct browser *browser, uint64_t address, struct line *line)
{
    const struct identity *identity = identify(browser, address);
    enum ink ink = identity->kind <= IDENTITY_STACK ? INK_FAINT : INK_PLAIN;
    /* SOS gives a thread's id in hex, and the thread list in decimal. */
    bool names_thread =
        identity->kind == IDENTITY_STACK || identity->kind == IDENTITY_FRAME || identity->kind == IDENTITY_THREAD;
    const char *text = identity->description, *id = names_thread ? strstr(text, "0x") : NULL;
    if (id) {
        char *end;
        line_format(line, ink, "%.*s%llu", (int)(id - text), text, strtoull(id, &end, 16));
        text = end;
    }
    line_append(line, ink, text);
}

static const struct structure *structure_of(const struct identity *identity)
{
    for (size_t i = 0; i < COUNT_OF(STRUCTURES); i++)
        if (STRUCTURES[i].identity == identity->kind)
            return &STRUCTURES[i];
    return NULL;
}

struct link address_link(struct browser *browser, uint64_t address)
{
    const struct identity *identity = identify(browser, address);
    const struct structure *structure = structure_of(identity);
    struct link link = {.kind = LINK_MEMORY, .address = address};
    if (identity->start == address && structure)
        link.kind = structure->link;
    else if (identity->start == address && identity->kind == IDENTITY_PRECODE)
        link.kind = LINK_PRECODE;
    else if (identity->start == address && identity->kind == IDENTITY_OBJECT)
        link.kind = LINK_OBJECT;
    return link;
}

bool is_fellow_member(const struct clr *clr, enum layout_key any_member, enum layout_key key)
{
    return layout_keys[key].kind == KEY_MEMBER && clr_has(clr, key) &&
           strcmp(layout_keys[key].subject, layout_keys[any_member].subject) == 0;
}

const struct finding *damage_within(const struct browser *browser, uint64_t address, uint64_t size)
{
    vector_each (finding, &browser->damages)
        if ((*finding)->damage.address - address < size)
            return *finding;
    return NULL;
}

static const struct finding *damaged_member(struct browser *browser, enum layout_key any_member, uint64_t base)
{
    if (!base || !damage_within(browser, base, LARGEST_STRUCTURE))
        return NULL;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        const struct finding *finding =
            is_fellow_member(browser->clr, any_member, key)
                ? damage_within(browser, base + clr_value_or_zero(browser->clr, key), layout_keys[key].size)
                : NULL;
        if (finding)
            return finding;
    }
    return NULL;
}

static uint64_t evidence_address(const struct finding *finding, const char *key)
{
    const char *string = json_string_value(json_object_get(finding->evidence, key));
    return string ? strtoull(string, NULL, 16) : 0;
}

struct link damage_link(struct browser *browser, const struct finding *finding)
{
    uint64_t word = finding->damage.address;
    if (evidence_address(finding, "method_desc"))
        return link_to(LINK_PRECODE, evidence_address(finding, "address"));
    const struct identity *identity = identify(browser, word);
    const struct structure *structure = structure_of(identity);
    if (structure && damaged_member(browser, structure->any_member, identity->start) == finding)
        return link_to(structure->link, identity->start);
    return link_to(LINK_MEMORY, word);
}

/* A warning cannot prove that the word is wrong. */
static const char *verdict(const struct finding *finding)
{
    return finding->severity == SEVERITY_ERROR ? "CORRUPTED" : "SUSPECT";
}

void append_damage(const struct finding *finding, struct line *line)
{
    line_append(line, INK_DAMAGE, verdict(finding));
    if (finding->damage.expected) {
        line_append(line, INK_PLAIN, ", expected ");
        line_format(line, INK_EXPECTED, "0x%" PRIx64, finding->damage.expected);
    }
}

struct damage {
    const struct finding *finding;
    const char *part; /* NULL when it is the thing itself */
};

static struct damage damage_behind_method(struct browser *browser, uint64_t address)
{
    struct clr *clr = browser->clr;
    struct method method;
    if (!address || !method_read(clr, address, &method))
        return (struct damage){0};
    const struct finding *finding = damaged_member(browser, MethodDescChunk_m_next, method.chunk);
    if (finding)
        return (struct damage){finding, "chunk"};
    vector_each (other, &browser->damages)
        if (evidence_address(*other, "method_desc") == address)
            return (struct damage){*other, "precode"};
    return (struct damage){damaged_member(browser, MethodTable_m_dwFlags, chunk_owner(clr, method.chunk)), "type"};
}

static struct damage damage_behind(struct browser *browser, struct link link)
{
    struct precode precode;
    if (!browser->damages.count || !browser->clr)
        return (struct damage){0};
    if (link.kind == LINK_FRAME)
        return damage_behind_method(browser, link_frame(browser->target, link).method);
    if (link.kind == LINK_METHOD)
        return damage_behind_method(browser, link.address);
    if (link.kind == LINK_PRECODE && precode_read(browser->clr, link.address, &precode)) {
        const struct finding *finding = damage_within(browser, precode.target_slot, 1);
        return (struct damage){finding ? finding : damage_within(browser, precode.method_slot, 1), NULL};
    }
    for (size_t i = 0; i < COUNT_OF(STRUCTURES); i++)
        if (STRUCTURES[i].link == link.kind)
            return (struct damage){damaged_member(browser, STRUCTURES[i].any_member, link.address), NULL};
    return (struct damage){link.kind == LINK_OBJECT ? damage_within(browser, link.address, 1) : NULL, NULL};
}

bool link_leads_to_damage(struct browser *browser, struct link link)
{
    return damage_behind(browser, link).finding;
}

void append_damage_warning(struct browser *browser, struct link link, struct line *line)
{
    struct damage damage = damage_behind(browser, link);
    if (!damage.finding)
        return;
    line_format(line, INK_ERROR, "%s%s%s", verdict(damage.finding), damage.part ? " " : "",
                damage.part ? damage.part : "");
    line_append(line, INK_PLAIN, "  ");
}
