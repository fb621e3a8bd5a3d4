/* GC holes: a field, a handle or a stack slot that holds no object, and a reference that the GC has not been told of.
 */
#include "base/budgets.h"
#include "checks/heap/findings.h"
#include "clr/types/names.h"
#include "heap/verify/bookkeeping.h"
#include "target/address_index.h"
#include "target/frame_slots.h"
#include "target/reference_place.h"
#include "target/stacks.h"

struct reporter {
    struct check *check;
    const struct fault *fault;
    struct slot_namer namer;
    struct map shown_of_place; /* by the holder's type and the offset */
};

/* Where in the GC's memory a bad reference points; NULL outside it. */
static const char *describe_target(struct check *check, uint64_t value)
{
    const struct gc_heap *shape = heap_shape(check->target->heap);
    const struct heap_segment *segment = gc_heap_segment_at(shape, value);
    struct heap_object object;
    struct typed_object typed;
    if (!segment && (!shape->highest || !gc_heap_may_hold(shape, value)))
        return NULL;
    if (!segment || !indexed_object_at(check->target, segment, value, &object) ||
        (typed_object_read(check->target->heap, object.address, &typed) && typed.type->is_free))
        return "it points to memory that the GC has freed or has not handed out";
    return arena_format(&check->analysis->arena, "it points into %s 0x%" PRIx64 ", at offset %" PRId64,
                        describe_type(check, object.method_table), object.address, (int64_t)(value - object.address));
}

static void add_bad_target(struct check *check, const struct fault *fault, struct finding *finding, uint64_t slot,
                           uint64_t value)
{
    const char *target = describe_target(check, value);
    add_bad_pointer(check, finding, slot, value, 0);
    add_evidence(finding, "points_to", json_text(target));
    if (target)
        add_detail(check, finding, "%s", target);
    /* The thread faults on the reference itself, or on what it takes for the MethodTable pointer behind it. */
    uint64_t table = dump_u64_or_zero(check->target->dump, value) & ~(uint64_t)OBJECT_MARK_BITS;
    if (fault->thread && (fault_was_following(fault, value) || (target && fault_was_following(fault, table)))) {
        finding->relevance = 1;
        add_thread(finding, fault->thread);
        add_detail(check, finding, "%s faulted as it followed this reference", describe_thread(check, fault->thread));
    }
}

/* Only for a class that is no interface, array or instantiation, since the others have rules of variance. */
static bool cannot_hold(struct clr *clr, uint64_t declared, uint64_t object)
{
    struct method_table table;
    const char *name = clr_type_name(clr, declared);
    return name && strcmp(name, "System.__Canon") != 0 && method_table_read(clr, declared, &table) &&
           !method_table_is_interface(&table) && !method_table_is_array(&table) && !method_table_is_generic(&table) &&
           !method_table_is_value_type(&table) &&
           !method_table_derives_from(clr, object_method_table(clr, object), declared);
}

static void add_place(struct check *check, struct finding *finding, const struct object_error *error,
                      const struct reference_place *place)
{
    const char *type = describe_type(check, object_method_table(check->clr, error->object));
    add_evidence(finding, "address", json_address(error->object + (uint64_t)error->offset));
    add_evidence(finding, "holder", json_address(error->object));
    add_evidence(finding, "holder_type", json_text(type));
    add_evidence(finding, "field", json_text(place->name));
    add_evidence(finding, "index",
                 place->slot.kind == SLOT_ELEMENT ? json_integer((json_int_t)place->slot.index) : json_null());
    finding->subject = place->name;
    if (place->slot.kind == SLOT_ELEMENT)
        add_detail(check, finding, "in element %" PRIu64 " of %s 0x%" PRIx64, place->slot.index, type, error->object);
    else if (place->slot.kind != SLOT_STATIC)
        add_detail(check, finding, "in %s 0x%" PRIx64, type, error->object);
}

static void report_missing_card(struct check *check, const struct object_error *error,
                                const struct reference_place *place)
{
    const char *young = describe_type(check, object_method_table(check->clr, error->value));
    struct finding *finding = add_finding(check, FINDING_OBJECT_MISSING_CARD,
                                          "%s refers to the younger %s 0x%" PRIx64 ", but its card is clear",
                                          place->name, young, error->value);
    add_place(check, finding, error, place);
    add_evidence(finding, "young_object", json_address(error->value));
    add_evidence(finding, "young_type", json_text(young));
    add_detail(check, finding, "it was stored without a write barrier, so the next GC may free or move that object");
}

/* One hole can leave thousands of bad references in one field. A few stand for all, and the one that was followed. */
static bool is_shown(struct reporter *reporter, const struct object_error *error)
{
    struct check *check = reporter->check;
    struct typed_object holder;
    if (!typed_object_read(check->target->heap, error->object, &holder))
        return false;
    uint64_t place = holder.type->method_table ^ (holder.type->component_size ? 0 : (uint64_t)error->offset << 48) ^
                     (error->fault == FAULT_MISSING_CARD);
    uint64_t shown = map_get_address(&reporter->shown_of_place, place);
    map_put_address(&reporter->shown_of_place, place, shown + 1);
    if (shown < MAX_FINDINGS_OF_A_FIELD ||
        (reporter->fault->thread && fault_was_following(reporter->fault, error->value)))
        return true;
    check_partial(check, "there are more findings in one field than a report lists; verifyheap has them");
    return false;
}

static void report_field(struct reporter *reporter, const struct object_error *error)
{
    struct check *check = reporter->check;
    uint64_t slot = error->object + (uint64_t)error->offset;
    bool has_object = error->fault == FAULT_MISSING_CARD;
    if (!is_shown(reporter, error) ||
        !should_report(check, has_object ? FINDING_OBJECT_MISSING_CARD : FINDING_OBJECT_BAD_REFERENCE, slot))
        return;
    struct reference_place place =
        reference_place(&reporter->namer, error->object, (uint64_t)error->offset, &check->analysis->arena);
    if (has_object && !cannot_hold(check->clr, place.type, error->value)) {
        report_missing_card(check, error, &place);
        return;
    }
    struct finding *finding = add_finding(check, FINDING_OBJECT_BAD_REFERENCE, "%s holds a reference to %s", place.name,
                                          has_object ? "an object of the wrong type" : "no object");
    add_place(check, finding, error, &place);
    add_bad_target(check, reporter->fault, finding, slot, error->value);
    if (has_object)
        add_detail(check, finding, "its card is clear, so a GC freed the %s and its memory was used again",
                   describe_type(check, place.type));
}

static void report_handle(struct reporter *reporter, const struct object_error *error)
{
    struct check *check = reporter->check;
    if (!should_report(check, FINDING_HANDLE_BAD_TARGET, error->object))
        return;
    const char *kind = handle_kind_words(error->handle_kind);
    struct finding *finding = add_finding(check, FINDING_HANDLE_BAD_TARGET,
                                          "the %s handle 0x%" PRIx64 " holds no object", kind, error->object);
    add_evidence(finding, "handle", json_address(error->object));
    add_evidence(finding, "kind", json_string(kind));
    add_bad_target(check, reporter->fault, finding, error->object, error->value);
    finding->subject = kind;
}

void report_references(struct check *check, const struct fault *fault, const object_errors *errors)
{
    struct reporter reporter = {.check = check, .fault = fault, .namer = {.target = check->target}};
    vector_each (error, errors) {
        if (error->is_consequence)
            continue;
        if (error->fault == FAULT_HANDLE)
            report_handle(&reporter, error);
        else if (error->fault == FAULT_REFERENCE || error->fault == FAULT_FREE_REFERENCE ||
                 error->fault == FAULT_UNALIGNED_REFERENCE || error->fault == FAULT_MISSING_CARD)
            report_field(&reporter, error);
    }
    slot_namer_free(&reporter.namer);
    map_free(&reporter.shown_of_place);
}

static bool is_dangling(struct target *target, const struct live_slot *live)
{
    const struct gc_heap *shape = heap_shape(target->heap);
    const struct heap_segment *segment = gc_heap_segment_at(shape, live->value);
    struct heap_object object;
    struct typed_object typed;
    if (live->slot.interior || !segment)
        return !live->slot.interior && shape->highest && gc_heap_may_hold(shape, live->value);
    return !indexed_object_at(target, segment, live->value, &object) || object.address != live->value ||
           (typed_object_read(target->heap, live->value, &typed) && typed.type->is_free);
}

static void report_stack_slot(struct check *check, const struct fault *fault, struct thread *thread,
                              const struct frame *frame, const struct live_slot *live)
{
    const char *method = describe_method(check, frame->method);
    const char *slot = gc_slot_name(live->base, &live->slot, &check->analysis->arena);
    struct finding *finding =
        add_finding(check, FINDING_OBJECT_BAD_REFERENCE, "a variable of %s holds a reference to no object", method);
    add_thread(finding, thread);
    add_evidence(finding, "address", live->address ? json_address(live->address) : json_null());
    add_evidence(finding, "holder", json_null());
    add_evidence(finding, "field", json_text(slot));
    add_evidence(finding, "method", json_text(method));
    add_detail(check, finding, "in %s, on %s", slot, describe_thread(check, thread));
    add_bad_target(check, fault, finding, live->address, live->value);
    finding->subject = arena_format(&check->analysis->arena, "variable of %s", method);
}

void check_stack_roots(struct check *check, const struct fault *fault)
{
    vector_each (thread, &check->target->threads) {
        if (!thread->managed || !thread->os)
            continue;
        struct stack stack = thread_walk_stack(check->target, thread, STACK_REGISTERS);
        struct stack_slots slots = stack_live_slots(check->target, &stack);
        vector_each (live, &slots.live)
            if (is_dangling(check->target, live) && should_report(check, FINDING_OBJECT_BAD_REFERENCE, live->value))
                report_stack_slot(check, fault, thread, &stack.frames.items[live->frame], live);
        stack_slots_free(&slots);
        stack_free(&stack);
    }
}
