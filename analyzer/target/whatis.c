#include "target/whatis.h"

#include <inttypes.h>

#include "clr/code/code_extent.h"
#include "clr/code/method_slots.h"
#include "clr/code/precode.h"
#include "clr/threads/frame_chain.h"
#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "image/symbols.h"
#include "target/address_index.h"

enum {
    LONGEST_QUOTE = 60,
    RED_ZONE_SIZE = 128,
    LARGEST_PRECODE = 512, /* a hostile descriptor can claim any size */
    LARGEST_UNNAMED_STACK = 64 << 20,
};

struct query {
    struct target *target;
    struct process *process;
    struct clr *clr;
    uint64_t address;
    struct identity identity;
    struct text text;
    uint64_t os_id;          /* of the thread that the text names */
    size_t id_start, id_end; /* where it does */
};

static const struct {
    const char *name, *type; /* `type` as the layout calls it */
} KINDS[] = {
    [IDENTITY_NONE] = {"none", NULL},
    [IDENTITY_MEMORY] = {"memory", NULL},
    [IDENTITY_STACK] = {"stack", NULL},
    [IDENTITY_FRAME] = {"frame", NULL},
    [IDENTITY_OBJECT] = {"object", NULL},
    [IDENTITY_GC_HEAP] = {"gc-heap", NULL},
    [IDENTITY_MANAGED_CODE] = {"managed-code", NULL},
    [IDENTITY_STUB] = {"stub", NULL},
    [IDENTITY_PRECODE] = {"precode", NULL},
    [IDENTITY_METHOD_TABLE] = {"method-table", "MethodTable"},
    [IDENTITY_VTABLE] = {"vtable", NULL},
    [IDENTITY_CLASS] = {"class", "EEClass"},
    [IDENTITY_CHUNK] = {"chunk", "MethodDescChunk"},
    [IDENTITY_METHOD] = {"method", "MethodDesc"},
    [IDENTITY_MODULE] = {"module", "Module"},
    [IDENTITY_MODULE_MAP] = {"module-map", NULL},
    [IDENTITY_APP_DOMAIN] = {"app-domain", "AppDomain"},
    [IDENTITY_THREAD] = {"thread", "Thread"},
    [IDENTITY_THREAD_STORE] = {"thread-store", "ThreadStore"},
    [IDENTITY_SYNC_BLOCK] = {"sync-block", "AwareLock"},
    [IDENTITY_ASSEMBLY_IMAGE] = {"assembly-image", NULL},
    [IDENTITY_NATIVE_SYMBOL] = {"native-symbol", NULL},
    [IDENTITY_NATIVE_IMAGE] = {"native-image", NULL},
};

const char *identity_kind_name(enum identity_kind kind)
{
    return KINDS[kind].name;
}

static const char *or_unnamed(const char *name)
{
    return name ? name : "(unnamed)";
}

static bool answer(struct query *query, enum identity_kind kind, uint64_t start, uint64_t size, const char *format, ...)
    PRINTF_LIKE(5);

static bool answer(struct query *query, enum identity_kind kind, uint64_t start, uint64_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&query->text, format, arguments);
    va_end(arguments);
    query->identity = (struct identity){.kind = kind, .start = start, .size = size};
    return true;
}

static void append_thread_id(struct query *query, uint64_t os_id)
{
    query->os_id = os_id;
    query->id_start = query->text.length;
    text_format(&query->text, "0x%" PRIx64, os_id);
    query->id_end = query->text.length;
}

/* Follows an answer. `type` may be NULL. */
static bool add_offset(struct query *query, const char *type)
{
    uint64_t offset = query->address - query->identity.start;
    if (!offset)
        return true;
    text_format(&query->text, " +0x%" PRIx64, offset);
    for (enum layout_key key = 0; type && key < LAYOUT_KEY_COUNT; key++) {
        const struct layout_key_info *info = &layout_keys[key];
        if (info->kind == KEY_MEMBER && clr_has(query->clr, key) && offset == clr_value_or_zero(query->clr, key) &&
            strcmp(info->subject, type) == 0) {
            text_format(&query->text, " (%s)", info->name + strlen(type) + 1);
            break;
        }
    }
    return true;
}

static bool is_runtime_frame(struct query *query, const struct clr_thread *thread)
{
    runtime_frames frames = clr_frame_chain(query->clr, thread);
    vector_each (frame, &frames) {
        if (frame->address == query->address) {
            answer(query, IDENTITY_FRAME, frame->address, 0, "%s on the stack of thread ", frame->name);
            append_thread_id(query, thread->os_id);
        }
    }
    vector_free(&frames);
    return query->identity.kind == IDENTITY_FRAME;
}

static bool answer_stack(struct query *query, uint64_t start, uint64_t end, uint64_t os_id)
{
    const struct dump *dump = query->process->dump;
    answer(query, IDENTITY_STACK, start, end - start, "stack of thread ");
    append_thread_id(query, os_id);
    vector_each (thread, &dump->threads) {
        uint64_t sp = thread->registers.value[dump->arch->sp];
        if (sp >= start && sp < end && query->address + RED_ZONE_SIZE < sp) {
            text_append(&query->text, ", below its stack pointer");
            break;
        }
    }
    return true;
}

static bool is_managed_stack(struct query *query)
{
    vector_each (thread, clr_thread_store(query->clr))
        if (clr_thread_is_live(thread) && query->address >= thread->stack_limit && query->address < thread->stack_base)
            return is_runtime_frame(query, thread) ||
                   answer_stack(query, thread->stack_limit, thread->stack_base, thread->os_id);
    return false;
}

static bool is_native_stack(struct query *query)
{
    const struct dump *dump = query->process->dump;
    const struct dump_segment *segment = dump_segment_at(dump, query->address);
    if (!segment || segment->end - segment->start > LARGEST_UNNAMED_STACK)
        return false;
    vector_each (thread, &dump->threads)
        if (thread->registers.value[dump->arch->sp] - segment->start < segment->end - segment->start)
            return answer_stack(query, segment->start, segment->end, thread->os_id);
    return false;
}

static bool answer_object(struct query *query, const struct heap_object *object)
{
    struct clr *clr = query->clr;
    const char *type = or_unnamed(clr_type_name(clr, object->method_table));
    if (object->method_table == clr_global_or_zero(clr, global_g_pFreeObjectMethodTable))
        return answer(query, IDENTITY_GC_HEAP, object->address, object->size, "free space in the GC heap");
    if (query->address < object->address)
        return answer(query, IDENTITY_OBJECT, object->address, object->size, "header of object %s", type);
    answer(query, IDENTITY_OBJECT, object->address, object->size, "object %s", type);
    const char *string = query->address == object->address ? clr_string(clr, object->address) : NULL;
    if (string)
        text_format(&query->text, " \"%.*s%s\"", LONGEST_QUOTE, string, strlen(string) > LONGEST_QUOTE ? "..." : "");
    return add_offset(query, NULL);
}

static bool is_in_gc_heap(struct query *query)
{
    static const char *const generations[] = {"generation 0", "generation 1", "generation 2", "large objects",
                                              "pinned objects"};
    const struct gc_heap *heap = heap_shape(query->target->heap);
    const struct heap_segment *segment = gc_heap_segment_at(heap, query->address);
    struct heap_object object;
    if (!segment)
        segment = gc_heap_segment_at(heap, query->address + 8);
    if (!segment)
        return false;
    if (indexed_object_at(query->target, segment, query->address, &object))
        return answer_object(query, &object);
    vector_each (gap, &heap->gaps)
        if (query->address + 8 >= gap->start && query->address < gap->end)
            return answer(query, IDENTITY_GC_HEAP, gap->start, gap->end - gap->start,
                          "unused part of an allocation context in the GC heap");
    return answer(query, IDENTITY_GC_HEAP, segment->start, segment->end - segment->start,
                  "GC heap (%s), in no sound object",
                  segment->ephemeral && !heap->regions ? "ephemeral segment" : generations[segment->generation]);
}

static bool answer_method(struct query *query, const struct method *method)
{
    answer(query, IDENTITY_METHOD, method->address, method->size, "MethodDesc of %s",
           or_unnamed(clr_method_name(query->clr, method->address)));
    return add_offset(query, KINDS[IDENTITY_METHOD].type);
}

static bool is_method_in_chunk(struct query *query, uint64_t address)
{
    struct chunk chunk;
    struct method method = {0};
    if (chunk_read(query->clr, address, &chunk))
        while (chunk_next_method(query->clr, &chunk, &method))
            if (query->address - method.address < method.size)
                return answer_method(query, &method);
    return false;
}

static const char *module_name(struct clr *clr, uint64_t address)
{
    const struct module *module = clr_module_at(clr, address);
    return or_unnamed(module ? module->file_name : NULL);
}

static bool is_indexed_structure(struct query *query)
{
    struct clr *clr = query->clr;
    const struct indexed_structure *found = indexed_structure_at(query->target, query->address);
    if (!found)
        return false;
    enum identity_kind kind = found->kind;
    const char *type = KINDS[kind].type;
    uint64_t start = found->start, size = found->size, item = found->first + (query->address - start) / 8;
    switch (kind) {
    case IDENTITY_VTABLE:
        return answer(query, kind, start, size, "vtable slot %" PRIu64 " of %s", item,
                      or_unnamed(clr_type_name(clr, found->owner)));
    case IDENTITY_MODULE_MAP:
        return answer(query, kind, start, size, "entry for token %08" PRIx64 " in a lookup map of %s", item,
                      module_name(clr, found->owner));
    case IDENTITY_MODULE:
        answer(query, kind, start, size, "Module of %s", module_name(clr, start));
        break;
    case IDENTITY_THREAD:
        answer(query, kind, start, size, "Thread of managed thread %u (OS id ", found->first);
        append_thread_id(query, clr_read_or_zero(clr, start, Thread_m_OSThreadId));
        text_append(&query->text, ")");
        break;
    case IDENTITY_SYNC_BLOCK:
        answer(query, kind, start, size, "SyncBlock %u of object 0x%" PRIx64, found->first, found->owner);
        break;
    case IDENTITY_APP_DOMAIN:
    case IDENTITY_THREAD_STORE:
        answer(query, kind, start, size, "%s", type);
        break;
    default:
        if (kind == IDENTITY_CHUNK && is_method_in_chunk(query, start))
            return true;
        answer(query, kind, start, size, "%s of %s", type,
               or_unnamed(clr_type_name(clr, found->owner ? found->owner : chunk_owner(clr, start))));
    }
    return add_offset(query, type);
}

/* No table lists a stub's MethodDesc, and a mini dump lacks the tables. */
static bool is_unlisted_structure(struct query *query)
{
    struct method method;
    if (method_table_validity(query->clr, query->address) == VALID)
        return answer(query, IDENTITY_METHOD_TABLE, query->address, clr_value_or_zero(query->clr, sizeof_MethodTable),
                      "MethodTable of %s", or_unnamed(clr_type_name(query->clr, query->address)));
    return method_is_valid(query->clr, query->address) && method_read(query->clr, query->address, &method) &&
           answer_method(query, &method);
}

static bool read_precode_near(struct clr *clr, uint64_t address, struct precode *precode)
{
    uint64_t size = clr_value_or_zero(clr, sizeof_FixupPrecode);
    for (uint64_t back = address % 8; back < size && back < LARGEST_PRECODE; back += 8)
        if (precode_read(clr, address - back, precode) && method_is_valid(clr, precode->method))
            return true;
    return false;
}

static bool is_precode(struct query *query)
{
    struct clr *clr = query->clr;
    struct precode precode;
    uint64_t address = query->address, page = clr_value_or_zero(clr, constant_stub_page_size);
    bool is_code = read_precode_near(clr, address, &precode);
    if (!is_code && !read_precode_near(clr, address - page, &precode))
        return false;
    const char *part = address == precode.target_slot   ? "target of the "
                       : address == precode.method_slot ? "MethodDesc pointer of the "
                       : is_code                        ? ""
                                                        : "data of the ";
    answer(query, IDENTITY_PRECODE, precode.address, clr_value_or_zero(clr, sizeof_FixupPrecode), "%s%s of %s", part,
           precode_kind_name(precode.kind), or_unnamed(clr_method_name(clr, precode.method)));
    return !is_code || add_offset(query, NULL);
}

static bool is_managed_code(struct query *query)
{
    const struct code *code = clr_method_code_at(query->clr, query->address);
    if (!code)
        return false;
    answer(query, IDENTITY_MANAGED_CODE, code->method_start, code->end - code->method_start, "%s code of %s",
           code->kind == CODE_JIT ? "JIT" : "ReadyToRun", or_unnamed(clr_method_name(query->clr, code->method)));
    return add_offset(query, NULL);
}

static bool is_stub(struct query *query)
{
    uint64_t method = call_counting_stub_method(query->clr, query->address);
    if (method)
        return answer(query, IDENTITY_STUB, query->address, 0, "CallCountingStub of %s",
                      or_unnamed(clr_method_name(query->clr, method)));
    const struct code *code = clr_code_at(query->clr, query->address);
    return code && !code->image_owner &&
           answer(query, IDENTITY_STUB, query->address, 0, "the runtime's executable memory, in no known method");
}

static bool is_in_assembly(struct query *query)
{
    vector_each (entry, clr_modules(query->clr)) {
        const struct module *module = *entry;
        if (query->address - module->base < module->size)
            return answer(query, IDENTITY_ASSEMBLY_IMAGE, module->base, module->size, "%s+0x%" PRIx64,
                          or_unnamed(module->file_name), query->address - module->base);
    }
    return false;
}

static bool is_runtime_global(struct query *query)
{
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        if (layout_keys[key].kind == KEY_GLOBAL && clr_has(query->clr, key) &&
            clr_value_or_zero(query->clr, key) == query->address)
            return answer(query, IDENTITY_NATIVE_SYMBOL, query->address, 0, "%s!%s", query->clr->image->name,
                          layout_keys[key].subject);
    return false;
}

static bool is_in_native_image(struct query *query)
{
    struct image *image = process_image_at(query->process, query->address);
    struct symbol symbol;
    if (!image)
        return false;
    if (!image_symbol_at(query->process, image, query->address, &symbol))
        return answer(query, IDENTITY_NATIVE_IMAGE, image->start, image->end - image->start, "%s+0x%" PRIx64,
                      image->name, query->address - image->start);
    answer(query, IDENTITY_NATIVE_SYMBOL, symbol.address, symbol.size, "%s!%s", image->name, symbol.name);
    return add_offset(query, NULL);
}

static bool answer_memory(struct query *query)
{
    const struct dump *dump = query->process->dump;
    const struct dump_mapping *mapping = dump_mapping_at(dump, query->address);
    const struct dump_segment *segment = dump_segment_at(dump, query->address);
    if (mapping && !mapping->deleted)
        return answer(query, IDENTITY_MEMORY, mapping->start, mapping->end - mapping->start,
                      "mapped file %s, offset 0x%" PRIx64, mapping->path,
                      mapping->file_offset + query->address - mapping->start);
    if (!segment)
        return answer(query, IDENTITY_NONE, query->address, 0,
                      dump->lists_all_mappings ? "not mapped" : "not in the dump");
    return answer(query, IDENTITY_MEMORY, segment->start, segment->end - segment->start, "native memory (%c%c%c)%s",
                  segment->readable ? 'r' : '-', segment->writable ? 'w' : '-', segment->executable ? 'x' : '-',
                  dump_status(dump, query->address) == MEMORY_PRESENT ? "" : ", not in the dump");
}

static bool belongs_to_runtime(struct query *query)
{
    return query->clr && (is_in_gc_heap(query) || is_managed_stack(query) || is_indexed_structure(query) ||
                          is_runtime_global(query) || is_unlisted_structure(query) || is_precode(query) ||
                          is_managed_code(query) || is_stub(query) || is_in_assembly(query));
}

struct identity whatis(struct target *target, uint64_t address, struct arena *arena)
{
    struct query query = {.target = target, .process = target->process, .clr = target->clr, .address = address};
    if (!address)
        answer(&query, IDENTITY_NONE, 0, 0, "null");
    else if (!belongs_to_runtime(&query) && !is_in_native_image(&query) && !is_native_stack(&query))
        answer_memory(&query);
    const char *text = query.identity.description = text_finish(&query.text, arena);
    query.identity.decimal_description = query.id_end ? arena_format(arena, "%.*s%" PRIu64 "%s", (int)query.id_start,
                                                                     text, query.os_id, text + query.id_end)
                                                      : text;
    return query.identity;
}
