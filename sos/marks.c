#include "sos/marks.h"

#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "target/whatis.h"

static void release_analysis(void *analysis)
{
    analysis_free(analysis);
}

struct analysis *sos_analysis(struct sos *sos, struct error *error)
{
    static const char key;
    struct analysis *analysis = sos->options.finished ? sos->options.finished : sos_kept(sos, &key);
    if (!analysis && (analysis = analysis_run(sos->target, &sos->options.analysis, error)) != NULL)
        sos_keep(sos, &key, analysis, release_analysis);
    return analysis;
}

const char *damage_at(struct sos *sos, uint64_t address)
{
    const struct analysis *analysis = sos_analysis(sos, NULL);
    if (!analysis || !address)
        return NULL;
    vector_each (entry, &analysis->findings) {
        const struct finding *finding = *entry;
        if (finding->damage.address != address || finding->severity == SEVERITY_NOTE)
            continue;
        struct text text = {0};
        const char *looks = json_string_value(json_object_get(finding->evidence, "looks_like"));
        text_format(&text, "BAD (%s)%s%s", finding->id, looks ? ": " : "", looks ? looks : "");
        if (finding->damage.expected)
            text_format(&text, "; should be %016" PRIx64, finding->damage.expected);
        return text_finish(&text, &sos->arena);
    }
    return NULL;
}

const char *chunk_damage(struct sos *sos, uint64_t address)
{
    struct chunk chunk;
    uint64_t owner = chunk_owner(sos->clr, address);
    if (!owner || !chunk_read(sos->clr, address, &chunk) || chunk.method_table == owner)
        return NULL;
    return arena_format(&sos->arena, "BAD: chunk %016" PRIx64 " has MethodTable %016" PRIx64 "; should be %016" PRIx64,
                        address, chunk.method_table, owner);
}

const char *sos_describe(struct sos *sos, uint64_t address)
{
    return whatis(sos->target, address, &sos->arena).description;
}

bool fail_as_not(struct sos *sos, uint64_t address, const char *what)
{
    return sos_fail(sos, "%" PRIx64 " is not %s (%s)", address, what, sos_describe(sos, address));
}

struct sos_value as_name(const char *name)
{
    return name ? as_string(name) : as_unknown("<unknown>");
}

struct sos_value as_stored_pointer(struct sos *sos, struct stored pointer)
{
    return pointer.known ? marked(as_pointer(pointer.value), damage_at(sos, pointer.address)) : as_name(NULL);
}

struct sos_value as_stored_number(struct stored number)
{
    return number.known ? as_number(number.value) : as_name(NULL);
}

struct sos_value upper_case(struct sos_value value)
{
    value.upper_case = true;
    return value;
}

const char *module_path(const struct module *module)
{
    return !module ? NULL : module->path ? module->path : module->file_name;
}

size_t thread_index(const struct sos *sos, const struct thread *thread)
{
    return (size_t)(thread - sos->target->threads.items);
}

bool need_os_thread(struct sos *sos)
{
    return (sos->thread && sos->thread->os) || sos_fail(sos, "the dump holds no registers for the current thread");
}
