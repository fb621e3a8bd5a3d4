/* gcroot and dumpstackobjects. */
#include "target/roots.h"
#include "heap/object_graph.h"
#include "sos/heap/heap.h"
#include "target/memory/slots.h"
#include "target/stacks.h"

struct paths {
    struct sos *sos;
    struct retention *retention;
    struct slot_namer slots;
    struct map label_of_step; /* by the object that it starts from */
    const struct root *previous;
    const struct frame *frame;
};

static const char *describe_slot(struct sos *sos, struct slot slot)
{
    switch (slot.kind) {
    case SLOT_FIELD:
        return slot.field->name ? arena_format(&sos->arena, "field: %s", slot.field->name) : NULL;
    case SLOT_STATIC:
        return arena_format(&sos->arena, "static variable: %s.%s", short_type_name(sos, slot.field->owner),
                            slot.field->name ? slot.field->name : "?");
    case SLOT_ELEMENT:
        return arena_format(&sos->arena, "element: %" PRIu64, slot.index);
    case SLOT_DEPENDENT_HANDLE:
        return "dependent handle";
    default:
        return NULL;
    }
}

static const char *label_step(struct paths *paths, uint64_t from, uint64_t to)
{
    if (!map_has(&paths->label_of_step, from))
        map_put(&paths->label_of_step, from, (void *)describe_slot(paths->sos, slot_between(&paths->slots, from, to)));
    return map_get(&paths->label_of_step, from);
}

static void print_path(struct paths *paths, uint64_t object)
{
    struct sos *sos = paths->sos;
    sos_begin_list(sos, "path");
    for (uint64_t from = 0; object && !sos_stopped(sos);
         from = object, object = retention_next(paths->retention, object)) {
        const char *label = from ? label_step(paths, from, object) : NULL;
        sos_begin_object(sos, NULL);
        sos_show(sos, "          -> ", "address", as_hex(object, 12));
        sos_show(sos, "     ", "type", as_string(short_object_type_name(sos, object)));
        sos_show(sos, label ? " (" : "", "through", as_string(label));
        sos_literal(sos, label ? ")\n" : "\n");
        sos_end(sos);
    }
    sos_end(sos);
    sos_end_line(sos);
}

static void print_heading(struct paths *paths, const struct root *root)
{
    const struct root *previous = paths->previous;
    if (previous && previous->thread == root->thread && (root->thread || previous->kind == root->kind))
        return;
    if (root->thread)
        sos_line(paths->sos, "Thread %" PRIx64 ":", root->thread->os_id);
    else
        sos_line(paths->sos, root->kind == ROOT_HANDLE ? "HandleTable:" : "Finalizer Queue:");
}

static void print_stack_root(struct paths *paths, const struct root *root, uint64_t object)
{
    struct sos *sos = paths->sos;
    const struct frame *frame = root_frame(sos->target, root);
    const char *name = frame ? frame_place(sos->target, frame, false).name : NULL;
    if (frame && (!paths->frame || frame->sp != paths->frame->sp))
        sos_line(sos, "    %012" PRIx64 " %012" PRIx64 " %s", frame->sp, frame->ip, name ? name : "");
    paths->frame = frame;
    sos_put(sos, "method", as_string(name));
    if (root->kind == ROOT_REGISTER)
        sos_show(sos, "        ", "register", as_string(sos->target->dump->arch->register_names[root->place]));
    else
        sos_show(sos, "        stack ", "address", as_pointer(root->place));
    sos_show(sos, ": (", "slot", root->slot ? as_string(root->slot) : as_unknown("conservative"));
    sos_line(sos, "%s)", root->value == object ? "" : ", interior");
}

static const char *kind_name(const struct root *root)
{
    static const char *const NAMES[] = {[ROOT_HANDLE] = "strong handle",
                                        [ROOT_FINALIZER_QUEUE] = "finalizer root",
                                        [ROOT_THREAD_STATICS] = "thread statics",
                                        [ROOT_REGISTER] = "register",
                                        [ROOT_STACK] = "stack"};
    if (root->kind != ROOT_HANDLE || root->handle_kind == HANDLE_STRONG)
        return NAMES[root->kind];
    return root->handle_kind == HANDLE_PINNED         ? "pinned handle"
           : root->handle_kind == HANDLE_ASYNC_PINNED ? "async pinned handle"
                                                      : "sized ref handle";
}

static void print_root(struct paths *paths, const struct root *root, uint64_t object)
{
    struct sos *sos = paths->sos;
    bool on_thread = root->kind == ROOT_STACK || root->kind == ROOT_REGISTER;
    print_heading(paths, root);
    sos_begin_object(sos, NULL);
    sos_put(sos, "kind", as_string(kind_name(root)));
    sos_put(sos, "conservative", as_boolean(on_thread && !root->slot));
    sos_put(sos, "os_id", root->thread ? as_number(root->thread->os_id) : as_unknown(""));
    if (on_thread) {
        print_stack_root(paths, root, object);
    } else {
        sos_show(sos, "    ", "address", as_pointer(root->place));
        sos_line(sos, " (%s)", kind_name(root));
    }
    print_path(paths, object);
    sos_end(sos);
    paths->previous = root;
}

/* A stack holds many copies of one reference, so each thread shows an object once, from its outermost slot. */
static void drop_copies(const struct paths *paths, root_list *roots)
{
    struct map last_thread = {0};
    for (size_t i = roots->count; i-- > 0;) {
        struct root *root = &roots->items[i];
        uint64_t object = retention_holder(paths->retention, root->value);
        if (!object || (root->thread && map_get(&last_thread, object) == root->thread))
            root->value = 0;
        map_put(&last_thread, object, root->thread);
    }
    map_free(&last_thread);
}

static void print_roots(struct paths *paths, root_list *roots, uint64_t limit)
{
    struct sos *sos = paths->sos;
    uint64_t count = 0;
    drop_copies(paths, roots);
    sos_begin_list(sos, "roots");
    vector_each (root, roots) {
        if (root->value && count < limit && !sos_stopped(sos)) {
            print_root(paths, root, retention_holder(paths->retention, root->value));
            count++;
        }
    }
    sos_end(sos);
    sos_show(sos, "Found ", "count", as_count(count));
    sos_literal(sos, " unique roots.\n");
}

bool sos_gcroot(struct sos *sos)
{
    uint64_t address, limit = UINT64_MAX;
    bool without_stacks = false;
    const struct sos_option options[] = {
        {"nostacks", .given = &without_stacks}, {"limit", .number = &limit}, {.names = "all"}};
    struct typed_object object;
    if (!sos_parse_address(sos, options, COUNT_OF(options), &address) || !require_heap(sos))
        return false;
    /* A damaged object gets only a warning, since its roots can explain the damage. */
    if (!gc_heap_segment_at(heap_shape(sos->target->heap), address) || address % 8)
        return sos_fail(sos, "%" PRIx64 " is no object of the GC heap", address);
    if (!typed_object_read(sos->target->heap, address, &object))
        sos_warn(sos, "Warning: no sound object starts at %" PRIx64 ".", address);
    handle_list handles = read_handles(sos);
    struct heap_scan *scan = begin_scan(sos);
    struct paths paths = {
        .sos = sos, .slots.target = sos->target, .retention = retention_create(scan, &handles, address)};
    bool searched = paths.retention;
    if (searched) {
        root_list roots = target_roots(sos->target, &handles, !without_stacks);
        print_roots(&paths, &roots, limit);
        vector_free(&roots);
        retention_free(paths.retention);
    }
    end_scan(sos, scan);
    slot_namer_free(&paths.slots);
    map_free(&paths.label_of_step);
    vector_free(&handles);
    return searched || sos_stopped(sos) || sos_fail(sos, "the heap has more than two billion references");
}

bool sos_dumpstackobjects(struct sos *sos)
{
    static const struct sos_column COLUMNS[] = {
        {"SP/REG", "place", 16}, {"Object", "address", 16}, {"Name", "type", 0}};
    const struct sos_option options[] = {{.names = "verify"}};
    struct heap_part part = {0};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 2) || !require_heap(sos) || !read_heap_part(sos, &part))
        return false;
    struct thread *thread = sos->thread;
    if (!thread || (!thread->managed && sos->operands.count < 2))
        return sos_fail(sos, "the current thread is not a managed one; setthread chooses another");
    if (sos->operands.count < 2)
        part.end = sos->operands.count ? thread->managed->stack_base : 0;
    root_list roots = {0};
    thread_roots(sos->target, thread, part.start, part.end, &roots);
    sos_show(sos, "OS Thread Id: 0x", "os_id", as_hex_id(thread->os_id, 0));
    sos_line(sos, " (%td)", thread - sos->target->threads.items);
    sos_table(sos, "objects", COLUMNS);
    vector_each (root, &roots) {
        struct typed_object object;
        if (root_object(sos->target, root, &object))
            sos_row(sos, COLUMNS,
                    root->kind == ROOT_REGISTER ? as_string(sos->target->dump->arch->register_names[root->place])
                                                : as_hex(root->place, 12),
                    as_hex(root->value, 12), as_string(short_type_name(sos, object.type->method_table)));
    }
    vector_free(&roots);
    return true;
}
