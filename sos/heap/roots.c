/* gcroot and dumpstackobjects. */
#include "target/roots.h"
#include "target/address_index.h"

#include "clr/objects/field.h"
#include "clr/objects/statics.h"
#include "clr/types/types.h"
#include "heap/object_graph.h"
#include "sos/heap/heap.h"
#include "target/stacks.h"

struct paths {
    struct sos *sos;
    struct retention *retention;
    struct map static_at; /* fields by their slot */
    bool statics_listed;
    struct map label_of_step; /* by the object that it starts from */
    const struct root *previous;
    const struct frame *frame;
};

static void list_statics(struct paths *paths)
{
    struct clr *clr = paths->sos->clr;
    paths->statics_listed = true;
    vector_each (type, clr_types(clr)) {
        struct static_bases bases = type_static_bases(clr, type->method_table);
        const struct field_list *fields = bases.references ? clr_fields(clr, type->method_table) : NULL;
        for (size_t i = fields ? fields->first_own : 0; fields && i < fields->count; i++) {
            struct field *field = &fields->items[i];
            if (field->storage == FIELD_STATIC &&
                (field->element == ELEMENT_CLASS || field->element == ELEMENT_VALUE_TYPE))
                map_put(&paths->static_at, bases.references + field->offset, field);
        }
    }
}

/* The field that holds the offset, be it a reference or a struct. */
static const char *field_at(struct clr *clr, uint64_t method_table, uint64_t offset)
{
    const struct field *best = NULL;
    vector_each (field, clr_fields(clr, method_table))
        if (field->storage == FIELD_INSTANCE && field->offset <= offset && (!best || field->offset > best->offset))
            best = field;
    return best ? best->name : NULL;
}

static const char *label_slot(struct paths *paths, const struct typed_object *holder, uint64_t offset)
{
    struct sos *sos = paths->sos;
    struct array array;
    if (!array_read(sos->clr, holder->address, &array)) {
        const char *name = field_at(sos->clr, holder->type->method_table, offset - object_data(0));
        return name ? arena_format(&sos->arena, "field: %s", name) : NULL;
    }
    if (array.element_type == clr_global_or_zero(sos->clr, global_g_pObjectClass) && !paths->statics_listed)
        list_statics(paths);
    const struct field *field = map_get(&paths->static_at, holder->address + offset);
    if (field)
        return arena_format(&sos->arena, "static variable: %s.%s", short_type_name(sos, field->owner),
                            field->name ? field->name : "?");
    return array.element_size ? arena_format(&sos->arena, "element: %" PRIu64,
                                             (holder->address + offset - array.data) / array.element_size)
                              : NULL;
}

static const char *label_step(struct paths *paths, uint64_t from, uint64_t to)
{
    struct typed_object holder;
    if (map_has(&paths->label_of_step, from) || !typed_object_read(paths->sos->target->heap, from, &holder))
        return map_get(&paths->label_of_step, from);
    const char *label = "dependent handle";
    for (struct reference_walk walk = {0}; reference_walk_next(paths->sos->target->dump, &holder, &walk);) {
        if (walk.value == to) {
            label = label_slot(paths, &holder, walk.offset);
            break;
        }
    }
    map_put(&paths->label_of_step, from, (void *)label);
    return label;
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

/* A slot of the runtime's own frames holds an argument or a saved register of the managed code that called them. */
static const struct frame *frame_of(struct target *target, const struct root *root)
{
    const struct frame *managed = NULL, *holder = NULL;
    vector_each (frame, &thread_stack(target, root->thread)->frames) {
        if (frame->kind == FRAME_RUNTIME || !thread_stack_holds(root->thread->managed, frame->sp))
            continue;
        bool passed = root->kind == ROOT_REGISTER || frame->sp > root->place;
        if (passed && holder && holder->kind == FRAME_MANAGED)
            return holder;
        if (passed && frame->kind == FRAME_MANAGED)
            return frame;
        holder = passed ? holder : frame;
        managed = frame->kind == FRAME_MANAGED ? frame : managed;
    }
    return managed;
}

static void print_stack_root(struct paths *paths, const struct root *root, uint64_t object)
{
    struct sos *sos = paths->sos;
    const struct frame *frame = frame_of(sos->target, root);
    const char *name = frame ? frame_place(sos->target, frame, false).name : NULL;
    if (frame && frame != paths->frame)
        sos_line(sos, "    %012" PRIx64 " %012" PRIx64 " %s", frame->sp, frame->ip, name ? name : "");
    paths->frame = frame;
    sos_put(sos, "method", as_string(name));
    if (root->kind == ROOT_REGISTER)
        sos_show(sos, "        ", "register", as_string(sos->target->dump->arch->register_names[root->place]));
    else
        sos_show(sos, "        stack ", "address", as_pointer(root->place));
    sos_line(sos, ": (conservative%s)", root->value == object ? "" : ", interior");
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
    bool conservative = root->kind == ROOT_STACK || root->kind == ROOT_REGISTER;
    print_heading(paths, root);
    sos_begin_object(sos, NULL);
    sos_put(sos, "kind", as_string(kind_name(root)));
    sos_put(sos, "conservative", as_boolean(conservative));
    sos_put(sos, "os_id", root->thread ? as_number(root->thread->os_id) : as_unknown(""));
    if (conservative) {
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
    /* What keeps a damaged object alive is worth knowing too. */
    if (!gc_heap_segment_at(heap_shape(sos->target->heap), address) || address % 8)
        return sos_fail(sos, "%" PRIx64 " is no object of the GC heap", address);
    if (!typed_object_read(sos->target->heap, address, &object))
        sos_warn(sos, "Warning: no sound object starts at %" PRIx64 ".", address);
    handle_list handles = read_handles(sos);
    struct heap_scan *scan = begin_scan(sos);
    struct paths paths = {.sos = sos, .retention = retention_create(scan, &handles, address)};
    bool searched = paths.retention;
    if (searched) {
        root_list roots = target_roots(sos->target, &handles, !without_stacks);
        print_roots(&paths, &roots, limit);
        vector_free(&roots);
        retention_free(paths.retention);
    }
    end_scan(sos, scan);
    map_free(&paths.static_at);
    map_free(&paths.label_of_step);
    vector_free(&handles);
    return searched || sos_stopped(sos) || sos_fail(sos, "the heap has more than two billion references");
}

/* A collection leaves the old copies of what it moved in free space, and stale words still point to them. */
static bool lies_inside_another(struct target *target, uint64_t address)
{
    struct heap_object holder;
    return indexed_object_at(target, gc_heap_segment_at(heap_shape(target->heap), address), address, &holder) &&
           holder.address != address;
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
        if (typed_object_read(sos->target->heap, root->value, &object) && !object.type->is_free &&
            !lies_inside_another(sos->target, root->value))
            sos_row(sos, COLUMNS,
                    root->kind == ROOT_REGISTER ? as_string(sos->target->dump->arch->register_names[root->place])
                                                : as_hex(root->place, 12),
                    as_hex(root->value, 12), as_string(short_type_name(sos, object.type->method_table)));
    }
    vector_free(&roots);
    return true;
}
