/*
 * A SemaphoreSlim records no holder, so holders are inferred from the IL of each suspended method: one holds a
 * semaphore when it has passed more calls of its Wait than of its Release, and a call of its Release is still to come.
 */
#include "base/budgets.h"
#include "clr/code/source_line.h"
#include "clr/details.h"
#include "clr/types/names.h"
#include "metadata/il_steps.h"
#include "target/async/frames.h"
#include "target/waits/builder.h"
#include "target/waits/describe.h"

#define SEMAPHORE "System.Threading.SemaphoreSlim"

enum {
    RECENT_INSTRUCTIONS = 8, /* among which a Wait's semaphore is loaded, before its arguments */
};

struct wait_node *semaphore_node(struct wait_builder *builder, uint64_t semaphore)
{
    bool is_new;
    struct wait_node *node = wait_node_at(builder, WAIT_SEMAPHORE, semaphore, &is_new);
    if (is_new) {
        node->needs_any = true;
        node->unknown = field_bits(builder->clr, semaphore, "m_currentCount");
        vector_push(&builder->semaphores, node);
    }
    return node;
}

/* A call of Wait or Release. The instruction that loads the semaphore tells one semaphore from another. */
struct use {
    uint32_t offset;
    bool releases;
    struct il_step loads[RECENT_INSTRUCTIONS]; /* the latest first */
};

typedef VECTOR(struct use) use_list;

struct holder_search {
    struct wait_builder *builder;
    struct arena arena;
    struct map uses_of; /* by module and method */
};

/* A suspended method. */
struct activation {
    struct wait_node *node;
    struct module *module;
    uint32_t row, il_offset;
    uint64_t awaited;    /* the semaphore that it waits for itself, or 0 */
    bool is_past_wait;   /* its offset is then after that call of Wait, and not before it */
    address_list values; /* its variables, and perhaps stale ones */
};

static const char *member_name(struct holder_search *search, struct module *module, uint32_t token)
{
    struct text name = {0};
    metadata_append_token_name(module_metadata(search->builder->clr, module), token, &name);
    return text_finish(&name, &search->arena);
}

static const use_list *uses_in(struct holder_search *search, struct module *module, uint32_t row)
{
    static const use_list NONE;
    if (!module)
        return &NONE;
    uint64_t key = module->address ^ (uint64_t)row << 40;
    use_list *kept = map_get(&search->uses_of, key), uses = {0};
    if (kept)
        return kept;
    struct bytes code = il_code(module->image, module_metadata(search->builder->clr, module), row);
    struct use use = {0};
    for (struct il_step next = {0}; il_next(code, &next);) {
        const char *callee =
            next.opcode == IL_CALLVIRT || next.opcode == IL_CALL ? member_name(search, module, next.operand) : "";
        use.offset = next.offset;
        use.releases = strcmp(callee, SEMAPHORE ".Release") == 0;
        if ((use.releases || starts_with(callee, SEMAPHORE ".Wait")) && uses.count < MAX_SEMAPHORE_USES)
            vector_push(&uses, use);
        memmove(use.loads + 1, use.loads, sizeof use.loads - sizeof *use.loads);
        use.loads[0] = next;
    }
    kept = arena_new(&search->arena, use_list);
    *kept = (use_list){arena_copy(&search->arena, uses.items, uses.count, sizeof use), uses.count, uses.count};
    vector_free(&uses);
    map_put(&search->uses_of, key, kept);
    return kept;
}

static bool same_load(const struct il_step *one, const struct il_step *other)
{
    return one->opcode == other->opcode && one->operand == other->operand;
}

static bool is_use_of(const struct use *use, const struct il_step *load)
{
    for (size_t i = 0; i < (use->releases ? 1 : RECENT_INSTRUCTIONS); i++) {
        if (same_load(&use->loads[i], load))
            return true;
        /* An earlier statement lies beyond a call that leaves nothing to its successor. */
        if (use->loads[i].opcode == IL_CALLVIRT && i + 1 < RECENT_INSTRUCTIONS && same_load(&use->loads[i + 1], load))
            break;
    }
    return false;
}

static bool is_held(const use_list *uses, const struct activation *activation, const struct il_step *load)
{
    uint32_t offset = activation->il_offset;
    /* The wait in progress has taken nothing yet, and all that precedes it has happened. */
    vector_each (use, uses) {
        if (!activation->awaited || use->releases)
            continue;
        if (activation->is_past_wait ? use->offset < activation->il_offset : use->offset >= activation->il_offset) {
            offset = use->offset;
            if (!activation->is_past_wait)
                break;
        }
    }
    int taken = 0;
    bool will_release = false;
    vector_each (use, uses) {
        if (is_use_of(use, load) && use->offset < offset)
            taken += use->releases ? -1 : 1;
        will_release |= use->releases && use->offset >= offset && is_use_of(use, load);
    }
    return taken > 0 && will_release;
}

static uint64_t loaded_semaphore(struct holder_search *search, const struct activation *activation,
                                 const struct il_step *load)
{
    struct target *target = search->builder->target;
    struct clr *clr = target->clr;
    bool is_field = load->opcode == IL_LDFLD || load->opcode == IL_LDSFLD;
    const char *field = is_field ? strrchr(member_name(search, activation->module, load->operand), '.') : NULL;
    if (load->opcode == IL_LDSFLD && field && token_table(load->operand) == TABLE_FIELD) {
        uint32_t owner = metadata_field_owner(module_metadata(clr, activation->module), token_row(load->operand));
        return value_or_zero(
            clr, static_field(clr, module_loaded_token(clr, activation->module, make_token(TABLE_TYPE_DEF, owner)),
                              field + 1));
    }
    struct value own = field && activation->node->task
                           ? value_field(clr, activation->node->task->state_machine, field + 1)
                           : (struct value){0};
    if (own.address)
        return value_or_zero(clr, own);
    uint64_t found = 0;
    vector_each (value, &activation->values) {
        uint64_t in_field = field && *object_definition_name(target, *value) ? field_bits(clr, *value, field + 1) : 0;
        uint64_t candidate = in_field ? in_field : *value;
        if (candidate == activation->awaited || strcmp(object_definition_name(target, candidate), SEMAPHORE) != 0)
            continue;
        if (found && found != candidate)
            return 0;
        found = candidate;
    }
    return found;
}

static void link_holder(struct holder_search *search, uint64_t address, struct wait_node *holder)
{
    struct wait_node *semaphore = wait_node_find(search->builder, WAIT_SEMAPHORE, address);
    if (semaphore && !(semaphore->needs && semaphore->needs->to == holder))
        wait_link(search->builder, semaphore, holder);
}

static bool releases_on_dispose(struct holder_search *search, uint64_t type)
{
    struct clr *clr = search->builder->clr;
    struct method_table table;
    struct module *module = method_table_read(clr, type, &table) ? method_table_module(clr, &table) : NULL;
    uint32_t row = module_origin(module) > ORIGIN_CORE_LIBRARY
                       ? il_method_named(module_metadata(clr, module), table.row, "Dispose")
                       : 0;
    const use_list *uses = row ? uses_in(search, module, row) : NULL;
    return uses && (uses->count ? uses->count == 1 && uses->items[0].releases
                                : strstr(type_definition_name(search->builder->target, type), "Releaser") != NULL);
}

/* The usual AsyncLock gives an object that releases its semaphore when a using block ends. */
static void link_releasers(struct holder_search *search, struct wait_node *node)
{
    struct clr *clr = search->builder->clr;
    vector_each (field, clr_fields(clr, node->task->type)) {
        bool is_local = field->name && (strstr(field->name, ">5__") || starts_with(field->name, "<>7__") ||
                                        starts_with(field->name, "<>s__"));
        struct value local = is_local ? field_value(clr, field, task_data(clr, node->task)) : (struct value){0};
        uint64_t type =
            local.element == ELEMENT_CLASS ? object_method_table(clr, value_or_zero(clr, local)) : local.type;
        if (!type || !releases_on_dispose(search, type))
            continue;
        vector_each (part, clr_fields(clr, type)) {
            uint64_t object = part->name && part->element == ELEMENT_CLASS && part->storage == FIELD_INSTANCE
                                  ? value_or_zero(clr, value_field(clr, local, part->name))
                                  : 0;
            link_holder(search, object, node);
            vector_each (inner, clr_fields(clr, object_method_table(clr, object)))
                if (inner->element == ELEMENT_CLASS && inner->storage == FIELD_INSTANCE)
                    link_holder(search, value_or_zero(clr, field_value(clr, inner, object_data(object))), node);
        }
    }
}

static void link_held(struct holder_search *search, const struct activation *activation)
{
    const use_list *uses = uses_in(search, activation->module, activation->row);
    struct wait_node *awaited =
        activation->awaited ? wait_node_find(search->builder, WAIT_SEMAPHORE, activation->awaited) : NULL;
    if (awaited && uses->count > 1 && !uses->items[0].releases) {
        bool uses_one = true;
        vector_each (use, uses)
            uses_one &= is_use_of(use, &vector_last(uses)->loads[0]);
        awaited->is_mutex_like |= uses_one && vector_last(uses)->releases;
    }
    vector_each (use, uses) {
        if (!use->releases || !is_held(uses, activation, &use->loads[0]))
            continue;
        /* A method that waits for one semaphore twice has most likely handed its first place to other code. */
        uint64_t semaphore = loaded_semaphore(search, activation, &use->loads[0]);
        if (semaphore != activation->awaited)
            link_holder(search, semaphore, activation->node);
    }
}

/* The semaphore that the node waits for with no method of the application between them, or 0. */
static uint64_t awaited_semaphore(const struct wait_graph *graph, const struct wait_node *node)
{
    for (unsigned depth = 0; node->need_count == 1 && depth < MAX_QUEUE_DEPTH; depth++) {
        node = node->needs->to;
        if (node->kind == WAIT_SEMAPHORE)
            return node->address ? node->address : UINT64_MAX;
        const struct async_frame *frame = node_async_frame(graph, node);
        if (node->kind != WAIT_TASK || (frame && frame->origin != ORIGIN_CORE_LIBRARY))
            break;
    }
    return 0;
}

static void read_frame_values(struct target *target, struct thread *thread, const struct frame *wanted,
                              address_list *values)
{
    struct stack stack = thread_walk_stack(target, thread, STACK_REGISTERS);
    for (size_t i = 0; i < stack.frames.count && i < stack.registers.count; i++) {
        if (stack.frames.items[i].sp != wanted->sp || stack.frames.items[i].ip != wanted->ip)
            continue;
        read_stack_words(target->clr, wanted->sp, frame_end(&stack, &stack.frames.items[i]), values);
        for (unsigned number = 0; number < MAX_REGISTERS; number++)
            if (register_known(&stack.registers.items[i], number))
                vector_push(values, stack.registers.items[i].value[number]);
    }
    stack_free(&stack);
}

static void search_thread(struct holder_search *search, struct wait_node *node)
{
    struct target *target = search->builder->target;
    uint64_t awaited = awaited_semaphore(search->builder->graph, node);
    vector_each (frame, &thread_stack(target, node->thread)->frames) {
        struct method method;
        if (frame_origin(target, frame) < ORIGIN_FRAMEWORK || !frame->code ||
            !method_read(target->clr, frame->method, &method))
            continue;
        struct activation activation = {node, clr_method_module(target->clr, frame->method), method.row,
                                        .awaited = awaited};
        awaited = 0;
        if (!uses_in(search, activation.module, activation.row)->count ||
            !clr_il_offset(target->clr, frame->code, frame_instruction(frame), &activation.il_offset))
            continue;
        read_frame_values(target, node->thread, frame, &activation.values);
        /* A running async method has its variables in its task. */
        each_waiter (edge, node)
            if (node_is_async(edge->from) && edge->from->task->state_machine.address)
                vector_push(
                    &activation.values,
                    value_or_zero(target->clr, value_field(target->clr, edge->from->task->state_machine, "<>4__this")));
        link_held(search, &activation);
        vector_free(&activation.values);
    }
}

static void search_task(struct holder_search *search, struct wait_node *node)
{
    struct target *target = search->builder->target;
    async_steps steps = {0};
    task_steps(target, node->task, &steps);
    uint64_t next_awaited = awaited_semaphore(search->builder->graph, node);
    vector_each (step, &steps) {
        const struct async_frame *frame = step->frame;
        uint64_t awaited = next_awaited;
        next_awaited = frame->origin == ORIGIN_CORE_LIBRARY ? awaited : 0;
        if (!frame->has_offset || !frame->module || !uses_in(search, frame->module, frame->method_row)->count)
            continue;
        struct activation activation = {node,    frame->module,       frame->method_row, frame->il_offset,
                                        awaited, .is_past_wait = true};
        read_stack_words(target->clr, step->locals, step->locals_end, &activation.values);
        link_held(search, &activation);
        vector_free(&activation.values);
    }
    vector_free(&steps);
    if (node->task->state_machine.address)
        link_releasers(search, node);
}

void add_semaphore_holders(struct wait_builder *builder)
{
    struct holder_search search = {.builder = builder};
    for (size_t i = 0; builder->semaphores.count && i < builder->graph->nodes.count; i++) {
        struct wait_node *node = builder->graph->nodes.items[i];
        if (node->thread && node->thread->os && node->thread->managed)
            search_thread(&search, node);
        else if (node_is_async(node))
            search_task(&search, node);
    }
    vector_each (entry, &builder->semaphores) {
        struct wait_node *semaphore = *entry;
        uint64_t capacity = field_bits(builder->clr, semaphore->address, "m_maxCount");
        /* Only when every place is accounted for is it certain that no one else will release it. */
        semaphore->guessed = semaphore->need_count != capacity;
        semaphore->unknown |= semaphore->need_count > capacity;
    }
    map_free(&search.uses_of);
    arena_free(&search.arena);
}
