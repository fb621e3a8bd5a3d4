#include "target/target.h"

#include "aot/aot.h"
#include "base/file.h"
#include "layout/file.h"
#include "target/activity/activity.h"
#include "target/loaded/runtimes.h"
#include "target/thread_match.h"
#include "unwind/native.h"

static bool read_layout(const char *path, struct layout *layout, struct error *error)
{
    struct bytes text;
    struct error cause;
    bool read = file_map(path, &text, &cause) && layout_parse(layout, text, &cause);
    file_unmap(&text);
    layout->is_users = true;
    return read || fail(error, "cannot use the layout file %s: %s", path, cause.message);
}

static void index_threads(struct target *target)
{
    vector_each (thread, &target->threads)
        map_put(&target->thread_by_id, thread->os ? thread->os_id : 0, thread);
    vector_each (thread, &target->threads) {
        if (!thread->managed)
            continue;
        map_put(&target->thread_by_address, thread->managed->address, thread);
        if (!map_has(&target->thread_by_managed_id, thread->managed->managed_id))
            map_put(&target->thread_by_managed_id, thread->managed->managed_id, thread);
        if (thread->os)
            map_put(&target->thread_by_id, thread->managed->os_id, thread);
    }
}

struct target *target_open(const char *path, const struct target_options *options, struct error *error)
{
    struct layout layout;
    if (options->layout_path && !read_layout(options->layout_path, &layout, error))
        return NULL;
    struct dump *dump = dump_open(path, error);
    if (!dump)
        return NULL;
    struct target *target = allocate(1, sizeof *target);
    target->dump = dump;
    target->process = process_open(dump, &options->files);
    target->runtime_image = crashed_runtime(target->process);
    target->clr = clr_open(target->process, options->layout_path ? &layout : NULL, &target->runtime_image,
                           &target->runtime_problem);
    if (!target->clr)
        target->clr = aot_open(target->process, &target->runtime_image, &target->runtime_problem);
    if (options->layout_path && target->clr && !target->clr->layout.is_users)
        target->unused_layout = options->layout_path;
    target->heap = target->clr ? heap_open(target->clr) : NULL;
    target->unwinder = (struct unwinder){target->process, target->clr, native_unwinder_create(target->process), 0};
    match_threads(target);
    index_threads(target);
    return target;
}

void target_close(struct target *target)
{
    if (!target)
        return;
    target_activity_free(target->activity);
    wait_graph_free(target->waits);
    wait_graph_free(target->waits_with_tasks);
    map_free(&target->source_names);
    map_free(&target->async_frames);
    map_free(&target->thread_by_address);
    map_free(&target->thread_by_id);
    map_free(&target->thread_by_managed_id);
    map_free(&target->callees);
    map_free(&target->definition_names);
    map_free(&target->places);
    map_free(&target->record_places);
    vector_free(&target->threads);
    arena_free(&target->arena);
    native_unwinder_destroy(target->unwinder.native);
    heap_close(target->heap);
    clr_close(target->clr);
    process_close(target->process);
    dump_close(target->dump);
    free(target);
}

struct thread *target_thread_at(struct target *target, uint64_t thread_address)
{
    return map_get(&target->thread_by_address, thread_address);
}

struct thread *target_thread_with_id(struct target *target, uint64_t os_id)
{
    return map_get(&target->thread_by_id, os_id);
}

struct thread *target_thread_with_managed_id(struct target *target, uint32_t managed_id)
{
    return map_get(&target->thread_by_managed_id, managed_id);
}

const char *thread_name(struct target *target, const struct thread *thread)
{
    const char *name = thread->managed ? clr_thread_name(target->clr, thread->managed) : NULL;
    return name ? name : thread->os ? thread->os->name : NULL;
}
