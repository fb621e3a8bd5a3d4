/* gcroot, pathto and dumpstackobjects. */
#include "target/roots.h"
#include "heap/object_graph.h"
#include "sos/heap/heap.h"
#include "target/memory/paths.h"
#include "target/stacks.h"

struct paths {
    struct sos *sos;
    struct path_finder finder;
    bool unfolded;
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
    case SLOT_COLLECTIBLE_TYPE:
        return "collectible type";
    default:
        return NULL;
    }
}

static void print_path(struct paths *paths, uint64_t holder)
{
    struct sos *sos = paths->sos;
    /* Programs that read the JSON count on every step. */
    object_path path = find_path(&paths->finder, holder, !paths->unfolded && !sos->options.json);
    sos_begin_list(sos, "path");
    for (const struct path_step *step = path.items; step < path.items + path.count && !sos_stopped(sos); step++) {
        const char *label = describe_slot(sos, step->slot);
        sos_begin_object(sos, NULL);
        if (step->left_out) {
            sos_show(sos, "             and ", "left_out", as_count(step->left_out));
            sos_literal(sos, " more of the same\n");
        }
        sos_show(sos, "          -> ", "address", as_hex(step->address, 12));
        sos_show(sos, "     ", "type", as_string(short_type_name(sos, step->method_table)));
        sos_show(sos, label ? " (" : "", "through", as_string(label));
        sos_literal(sos, label ? ")\n" : "\n");
        sos_end(sos);
    }
    sos_end(sos);
    sos_end_line(sos);
    vector_free(&path);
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
        uint64_t object = retention_holder(paths->finder.retention, root->value);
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
            print_root(paths, root, retention_holder(paths->finder.retention, root->value));
            count++;
        }
    }
    sos_end(sos);
    sos_show(sos, "Found ", "count", as_count(count));
    sos_literal(sos, " unique roots.\n");
}

static bool end_search(struct paths *paths, struct heap_scan *scan, struct hidden_references *hidden)
{
    bool searched = paths->finder.retention;
    path_finder_free(&paths->finder);
    end_scan(paths->sos, scan);
    hidden_references_free(hidden);
    return searched || sos_stopped(paths->sos) || sos_fail(paths->sos, "the heap has more than two billion references");
}

bool sos_gcroot(struct sos *sos)
{
    uint64_t address, limit = UINT64_MAX;
    bool without_stacks = false;
    struct paths paths = {.sos = sos, .finder.namer.target = sos->target};
    const struct sos_option options[] = {{"nostacks", .given = &without_stacks},
                                         {"limit", .number = &limit},
                                         {"nofold", .given = &paths.unfolded},
                                         {.names = "all"}};
    struct typed_object object;
    if (!sos_parse_address(sos, options, COUNT_OF(options), &address) || !require_heap(sos))
        return false;
    /* A damaged object gets only a warning, since its roots can explain the damage. */
    if (!gc_heap_segment_at(heap_shape(sos->target->heap), address) || address % 8)
        return sos_fail(sos, "%" PRIx64 " is no object of the GC heap", address);
    if (!typed_object_read(sos->target->heap, address, &object))
        sos_warn(sos, "Warning: no sound object starts at %" PRIx64 ".", address);
    struct hidden_references hidden = read_hidden_references(sos);
    struct heap_scan *scan = begin_scan(sos);
    paths.finder.retention = retention_create(scan, &hidden, address);
    if (paths.finder.retention) {
        root_list roots = target_roots(sos->target, &hidden.handles, !without_stacks);
        print_roots(&paths, &roots, limit);
        vector_free(&roots);
    }
    return end_search(&paths, scan, &hidden);
}

bool sos_pathto(struct sos *sos)
{
    uint64_t source, address;
    struct typed_object object;
    struct paths paths = {.sos = sos, .finder.namer.target = sos->target};
    const struct sos_option options[] = {{"nofold", .given = &paths.unfolded}};
    if (!sos_parse(sos, options, COUNT_OF(options), 2, 2) || !sos_address(sos, sos->operands.items[0], &source) ||
        !sos_address(sos, sos->operands.items[1], &address) || !require_heap(sos) ||
        !require_object(sos, source, &object) || !require_object(sos, address, &object))
        return false;
    struct hidden_references hidden = read_hidden_references(sos);
    struct heap_scan *scan = begin_scan(sos);
    paths.finder.retention = retention_create(scan, &hidden, address);
    if (paths.finder.retention && retention_holder(paths.finder.retention, source)) {
        print_path(&paths, source);
    } else if (paths.finder.retention) {
        sos_put(sos, "path", as_unknown(NULL));
        sos_line(sos, "Could not find a path from %" PRIx64 " to %" PRIx64, source, address);
    }
    return end_search(&paths, scan, &hidden);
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
