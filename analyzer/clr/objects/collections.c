#include "clr/objects/collections.h"

#include "base/budgets.h"
#include "clr/types/names.h"

static const struct {
    const char *prefix;
    enum collection_kind kind;
} KINDS[] = {
    {"System.Collections.Generic.List`1[", COLLECTION_LIST},
    {"System.Collections.Generic.Stack`1[", COLLECTION_LIST},
    {"System.Collections.Generic.Queue`1[", COLLECTION_QUEUE},
    {"System.Collections.Generic.Dictionary`2[", COLLECTION_DICTIONARY},
    {"System.Collections.Generic.HashSet`1[", COLLECTION_SET},
    {"System.Collections.Concurrent.ConcurrentDictionary`2[", COLLECTION_CONCURRENT_DICTIONARY},
    {"System.Collections.Concurrent.ConcurrentQueue`1[", COLLECTION_CONCURRENT_QUEUE},
};

enum collection_kind collection_kind(struct clr *clr, uint64_t object)
{
    struct method_table table = {.parent = object_method_table(clr, object)};
    for (unsigned depth = 0; depth < MAX_INHERITANCE_DEPTH && method_table_read(clr, table.parent, &table); depth++) {
        const char *name = method_table_is_array(&table) ? NULL : clr_type_name(clr, table.address);
        for (size_t i = 0; name && i < COUNT_OF(KINDS); i++)
            if (starts_with(name, KINDS[i].prefix))
                return KINDS[i].kind;
    }
    return COLLECTION_NONE;
}

struct visit {
    struct clr *clr;
    item_visitor *visitor;
    void *context;
    struct map seen; /* nodes and segments, against cycles */
};

/* An empty one unless the value refers to an array that the dump holds to its end. */
static struct array array_in(struct clr *clr, struct value value)
{
    struct array array;
    const struct dump *dump = clr->process->dump;
    bool whole = array_read(clr, value_or_zero(clr, value), &array) && array.count && array.element_size &&
                 (uint64_t)array.count * array.element_size <= dump->file.size &&
                 dump_status(dump, array_element(&array, array.count - 1).address) == MEMORY_PRESENT;
    return whole ? array : (struct array){0};
}

/* Releases and types spell some fields in two ways. */
static struct value either_field(struct clr *clr, struct value owner, const char *name, const char *other)
{
    struct value value = value_field(clr, owner, name);
    return value.address ? value : value_field(clr, owner, other);
}

static struct value fields_of(struct clr *clr, uint64_t object)
{
    return (struct value){object_data(object), ELEMENT_VALUE_TYPE, object_method_table(clr, object)};
}

/* A list is a ring whose head is 0. */
static void visit_ring(struct visit *visit, struct value list)
{
    struct clr *clr = visit->clr;
    struct array items = array_in(clr, either_field(clr, list, "_items", "_array"));
    uint64_t count = value_or_zero(clr, value_field(clr, list, "_size"));
    uint64_t head = value_or_zero(clr, value_field(clr, list, "_head"));
    for (uint64_t i = 0; i < count && i < items.count; i++)
        if (!visit->visitor(visit->context, (struct value){0}, array_element(&items, (head + i) % items.count)))
            return;
}

/* A removed entry's link is below -1. */
static void visit_entries(struct visit *visit, struct value table)
{
    struct clr *clr = visit->clr;
    struct array entries = array_in(clr, value_field(clr, table, "_entries"));
    uint64_t used = value_or_zero(clr, value_field(clr, table, "_count"));
    for (uint64_t i = 0; i < used && i < entries.count; i++) {
        struct value entry = array_element(&entries, i);
        if ((int64_t)value_or_zero(clr, either_field(clr, entry, "next", "Next")) >= -1 &&
            !visit->visitor(visit->context, value_field(clr, entry, "key"), either_field(clr, entry, "value", "Value")))
            return;
    }
}

/* From .NET 8 on, each bucket is a struct around its first node. */
static void visit_buckets(struct visit *visit, struct value dictionary)
{
    struct clr *clr = visit->clr;
    struct array buckets = array_in(clr, value_field(clr, value_field(clr, dictionary, "_tables"), "_buckets"));
    for (uint64_t i = 0; i < buckets.count; i++) {
        struct value node = array_element(&buckets, i);
        if (node.element == ELEMENT_VALUE_TYPE)
            node = value_field(clr, node, "_node");
        for (; map_add(&visit->seen, value_or_zero(clr, node)); node = value_field(clr, node, "_next"))
            if (!visit->visitor(visit->context, value_field(clr, node, "_key"), value_field(clr, node, "_value")))
                return;
    }
}

/* A slot is full when its sequence number is one past its position. */
static void visit_segments(struct visit *visit, struct value queue)
{
    struct clr *clr = visit->clr;
    for (struct value segment = value_field(clr, queue, "_head"); map_add(&visit->seen, value_or_zero(clr, segment));
         segment = value_field(clr, segment, "_nextSegment")) {
        struct array slots = array_in(clr, value_field(clr, segment, "_slots"));
        uint32_t position =
            (uint32_t)value_or_zero(clr, value_field(clr, value_field(clr, segment, "_headAndTail"), "Head"));
        for (uint32_t i = 0; i < slots.count; i++, position++) {
            struct value slot = array_element(&slots, position % slots.count);
            if ((uint32_t)value_or_zero(clr, value_field(clr, slot, "SequenceNumber")) != position + 1)
                break;
            if (!visit->visitor(visit->context, (struct value){0}, value_field(clr, slot, "Item")))
                return;
        }
    }
}

void visit_items(struct clr *clr, uint64_t collection, item_visitor *visitor, void *context)
{
    static void (*const READERS[])(struct visit *, struct value) = {
        [COLLECTION_LIST] = visit_ring,
        [COLLECTION_QUEUE] = visit_ring,
        [COLLECTION_DICTIONARY] = visit_entries,
        [COLLECTION_SET] = visit_entries,
        [COLLECTION_CONCURRENT_DICTIONARY] = visit_buckets,
        [COLLECTION_CONCURRENT_QUEUE] = visit_segments,
    };
    struct visit visit = {clr, visitor, context, {0}};
    enum collection_kind kind = collection_kind(clr, collection);
    if (kind != COLLECTION_NONE)
        READERS[kind](&visit, fields_of(clr, collection));
    map_free(&visit.seen);
}
