/* The items of the framework's common collections, read through their fields. */
#pragma once

#include "clr/objects/field.h"

enum collection_kind {
    COLLECTION_NONE,
    COLLECTION_LIST, /* or a Stack, from its bottom */
    COLLECTION_QUEUE,
    COLLECTION_DICTIONARY,
    COLLECTION_SET,
    COLLECTION_CONCURRENT_DICTIONARY,
    COLLECTION_CONCURRENT_QUEUE,
};

/* Also of a type that derives from one. */
enum collection_kind collection_kind(struct clr *clr, uint64_t object);

/* Outside a dictionary, the key's address is 0. Returning false ends the visit. */
typedef bool item_visitor(void *context, struct value key, struct value item);
void visit_items(struct clr *clr, uint64_t collection, item_visitor *visitor, void *context);
