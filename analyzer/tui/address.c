#include "tui/address.h"

#include "clr/code/precode.h"
#include "clr/members.h"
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
    const char *name;
} STRUCTURES[] = {
    {IDENTITY_METHOD, LINK_METHOD, "MethodDesc"},
    {IDENTITY_CHUNK, LINK_CHUNK, "MethodDescChunk"},
    {IDENTITY_METHOD_TABLE, LINK_METHOD_TABLE, "MethodTable"},
    {IDENTITY_CLASS, LINK_CLASS, "EEClass"},
    {IDENTITY_MODULE, LINK_MODULE, "Module"},
    {IDENTITY_THREAD, LINK_RUNTIME_THREAD, "Thread"},
    {IDENTITY_THREAD_STORE, LINK_THREAD_STORE, "ThreadStore"},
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
    line_append(line, ink, identity->decimal_description);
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

const struct finding *damage_within(const struct browser *browser, uint64_t address, uint64_t size)
{
    vector_each (finding, &browser->damages)
        if ((*finding)->damage.address - address < size)
            return *finding;
    return NULL;
}

static const struct finding *damaged_member(struct browser *browser, const char *structure, uint64_t base)
{
    if (!base || !damage_within(browser, base, LARGEST_STRUCTURE))
        return NULL;
    member_list members = clr_structure_members(browser->clr, structure);
    const struct finding *finding = NULL;
    for (size_t i = 0; i < members.count && !finding; i++)
        finding = damage_within(browser, base + members.items[i].offset, members.items[i].size);
    vector_free(&members);
    return finding;
}

struct link damage_link(struct browser *browser, const struct finding *finding)
{
    uint64_t word = finding->damage.address;
    if (finding->precode.method)
        return link_to(LINK_PRECODE, finding->precode.address);
    const struct identity *identity = identify(browser, word);
    const struct structure *structure = structure_of(identity);
    if (structure && damaged_member(browser, structure->name, identity->start) == finding)
        return link_to(structure->link, identity->start);
    return link_to(LINK_MEMORY, word);
}

/* Only an error proves that the word is wrong; a warning suspects it. */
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
    const struct finding *finding = damaged_member(browser, "MethodDescChunk", method.chunk);
    if (finding)
        return (struct damage){finding, "chunk"};
    vector_each (other, &browser->damages)
        if ((*other)->precode.method == address)
            return (struct damage){*other, "precode"};
    return (struct damage){damaged_member(browser, "MethodTable", chunk_owner(clr, method.chunk)), "type"};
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
            return (struct damage){damaged_member(browser, STRUCTURES[i].name, link.address), NULL};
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
