/* dcd, dcq and timerinfo, and the part of dumpobj that shows values as a person would write them. */
#include "clr/objects/collections.h"
#include "clr/objects/readable.h"
#include "clr/types/names.h"
#include "sos/heap/heap.h"
#include "sos/marks.h"
#include "target/memory/timers.h"

enum {
    ITEMS_SHOWN = 20,
};

struct listing {
    struct sos *sos;
    uint64_t count, most;
    struct text text;
};

/* It lasts until the next call. */
static struct sos_value as_value(struct listing *listing, struct value value)
{
    text_truncate(&listing->text, 0);
    if (!append_readable(listing->sos->clr, value, &listing->text))
        value_append(listing->sos->clr, value, &listing->text);
    return as_string(text_string(&listing->text));
}

static bool print_pair(void *context, struct value key, struct value item)
{
    struct listing *listing = context;
    sos_begin_object(listing->sos, NULL);
    sos_field(listing->sos, "    -----\n      Key: ", "key", as_value(listing, key));
    sos_field(listing->sos, "    Value: ", "value", as_value(listing, item));
    sos_end(listing->sos);
    listing->count++;
    return !sos_stopped(listing->sos);
}

static bool print_numbered(void *context, struct value key, struct value item)
{
    struct listing *listing = context;
    if (listing->count++ >= listing->most)
        return !sos_stopped(listing->sos);
    sos_begin_object(listing->sos, NULL);
    sos_text(listing->sos, "%4" PRIu64 " - ", listing->count);
    if (key.address)
        sos_show(listing->sos, "", "key", as_value(listing, key));
    sos_field(listing->sos, key.address ? ": " : "", "value", as_value(listing, item));
    sos_end(listing->sos);
    return !sos_stopped(listing->sos);
}

static bool print_collection(struct sos *sos, bool with_keys, const char *wanted)
{
    uint64_t address;
    struct typed_object object;
    if (!sos_parse_address(sos, NULL, 0, &address) || !require_object(sos, address, &object))
        return false;
    enum collection_kind kind = collection_kind(sos->clr, address);
    if (!kind || with_keys != (kind == COLLECTION_DICTIONARY || kind == COLLECTION_CONCURRENT_DICTIONARY))
        return fail_as_not(sos, address, wanted);
    struct listing listing = {.sos = sos, .most = UINT64_MAX};
    sos_field(sos, "", "type", as_string(short_object_type_name(sos, address)));
    sos_begin_list(sos, "items");
    visit_items(sos->clr, address, with_keys ? print_pair : print_numbered, &listing);
    sos_end(sos);
    sos_show(sos, "---------------------------------------------\n", "count", as_number(listing.count));
    sos_literal(sos, " items\n");
    text_free(&listing.text);
    return true;
}

bool sos_dcd(struct sos *sos)
{
    return print_collection(sos, true, "a dictionary");
}

bool sos_dcq(struct sos *sos)
{
    return print_collection(sos, false, "a queue, a list or a set");
}

static void print_readable_value(struct listing *listing, const char *name, struct value value)
{
    struct sos *sos = listing->sos;
    text_truncate(&listing->text, 0);
    if (!append_readable(sos->clr, value, &listing->text))
        return;
    if (!listing->count++) {
        sos_line(sos, "Values:");
        sos_begin_list(sos, "values");
    }
    sos_begin_object(sos, NULL);
    sos_show(sos, "    ", "name", as_string(name));
    sos_field(sos, " = ", "text", as_string(text_string(&listing->text)));
    sos_end(sos);
}

void print_readable_parts(struct sos *sos, const struct typed_object *object)
{
    struct clr *clr = sos->clr;
    struct listing listing = {.sos = sos, .most = ITEMS_SHOWN};
    uint64_t type = object->type->method_table, data = object_data(object->address);
    print_readable_value(&listing, "this", (struct value){data, type_element(clr, type), type});
    vector_each (field, clr_fields(clr, type))
        if (field->storage == FIELD_INSTANCE && field->element != ELEMENT_CLASS)
            print_readable_value(&listing, field->name,
                                 (struct value){data + field->offset, field->element, field_type(clr, field)});
    if (listing.count)
        sos_end(sos);
    if (collection_kind(clr, object->address)) {
        listing.count = 0;
        sos_line(sos, "Items:");
        sos_begin_list(sos, "items");
        visit_items(clr, object->address, print_numbered, &listing);
        sos_end(sos);
        sos_put(sos, "item_count", as_number(listing.count));
        if (listing.count > ITEMS_SHOWN)
            sos_line(sos, "     and %" PRIu64 " more; dcq or dcd lists all", listing.count - ITEMS_SHOWN);
    }
    text_free(&listing.text);
}

static struct sos_value as_time(struct sos *sos, uint32_t milliseconds)
{
    return milliseconds == TIMER_NEVER
               ? as_unknown("  ------")
               : shown_as(as_number(milliseconds), arena_format(&sos->arena, "%8" PRIu32, milliseconds));
}

static struct sos_value as_callback(struct sos *sos, const struct timer *timer)
{
    return as_string(timer->method ? clr_method_name(sos->clr, timer->method) : NULL);
}

static void print_timer(struct sos *sos, const struct timer *timer)
{
    sos_begin_object(sos, NULL);
    sos_show(sos, "", "short", shown_as(as_boolean(timer->is_short), timer->is_short ? "(S)" : "(L)"));
    sos_show(sos, " 0x", "address", as_upper_pointer(timer->address));
    sos_show(sos, " @", "due_ms", as_time(sos, timer->due));
    sos_show(sos, " ms every ", "period_ms", as_time(sos, timer->period));
    sos_show(sos, " ms |  ", "state", as_upper_pointer(timer->state));
    sos_show(sos, " (", "state_type", as_string(timer->state ? short_object_type_name(sos, timer->state) : NULL));
    sos_field(sos, ") -> ", "callback", as_callback(sos, timer));
    sos_end(sos);
}

bool sos_timerinfo(struct sos *sos)
{
    bool statistics_only = false;
    const struct sos_option options[] = {{"stat", .given = &statistics_only}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || !require_heap(sos))
        return false;
    timer_list timers = list_timers(sos->target);
    sos_begin_list(sos, "timers");
    for (size_t i = 0; i < timers.count && !statistics_only && !sos_stopped(sos); i++)
        print_timer(sos, &timers.items[i]);
    sos_end(sos);
    sos_show(sos, statistics_only ? "   " : "\n   ", "count", as_number(timers.count));
    sos_literal(sos, " timers\n-----------------------------------------------\n");
    timer_groups groups = group_timers(&timers);
    sos_begin_list(sos, "groups");
    vector_each (group, &groups) {
        sos_begin_object(sos, NULL);
        sos_show(sos, "", "count",
                 shown_as(as_number(group->count), arena_format(&sos->arena, "%4" PRIu64, group->count)));
        sos_show(sos, " | every ", "period_ms", as_time(sos, group->example.period));
        sos_field(sos, " ms -> ", "callback", as_callback(sos, &group->example));
        sos_end(sos);
    }
    vector_free(&groups);
    vector_free(&timers);
    return true;
}
