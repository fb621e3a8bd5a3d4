/* What the dump and its files lack, and how to supply it. */
#include "checks/check.h"
#include "clr/threads/stress_log.h"
#include "target/loaded/runtimes.h"

enum {
    MOST_FILES_NAMED = 4,
};

static void report_truncation(struct check *check)
{
    const struct dump *dump = check->target->dump;
    size_t stacks_lost = 0;
    vector_each (thread, &dump->threads)
        stacks_lost += dump_status(dump, thread->registers.value[dump->arch->sp]) == MEMORY_CUT_OFF;
    struct text message = {0};
    text_append(&message, "the file ends after ");
    text_append_count(&message, dump->file_size);
    if (dump->expected_size > dump->file_size) {
        text_append(&message, " of ");
        text_append_count(&message, dump->expected_size);
    }
    struct finding *finding = add_finding(check, FINDING_TRUNCATED, "%s bytes", text_string(&message));
    text_free(&message);
    add_evidence(finding, "size", json_id(dump->file_size));
    add_evidence(finding, "expected_size", json_id(dump->expected_size));
    add_evidence(finding, "stacks_lost", json_integer((json_int_t)stacks_lost));
    if (!dump->threads.count)
        add_detail(check, finding, "the list of threads is lost");
    else if (stacks_lost)
        add_detail(check, finding, "the stacks of %zu of its %zu threads are lost", stacks_lost, dump->threads.count);
    if (check->clr && check->clr->found_globals.count && !check->clr->seam)
        add_detail(check, finding,
                   "the runtime's globals are lost; its threads, types and code were found by their shape");
    add_detail(check, finding, "copy it again, or raise the limit on core size or the free space and take another");
}

/* A runtime that is still starting has no thread store yet, by which a layout could be tested. */
static bool runtime_is_starting(struct check *check)
{
    vector_each (thread, &check->target->threads)
        if (is_starting_runtime(check, thread))
            return true;
    return false;
}

static void report_unknown_layout(struct check *check)
{
    struct target *target = check->target;
    struct finding *finding = add_finding(check, FINDING_UNKNOWN_LAYOUT, "the runtime in %s cannot be read: %s",
                                          target->runtime_image->name, target->runtime_problem.message);
    add_evidence(finding, "path", json_text(target->runtime_image->path));
    add_evidence(finding, "version", json_text(runtime_image_version(target->runtime_image, &check->analysis->arena)));
    add_detail(check, finding, "only native stacks are shown; %s",
               target->dump->truncated
                   ? "a whole dump would show more"
                   : "supply the library and its symbols with --search DIR, or a layout with --layout FILE");
}

static void report_other_runtimes(struct check *check)
{
    const struct image *read = check->target->runtime_image;
    runtime_list others = {0}, libraries = runtime_libraries(check->target->process);
    vector_each (library, &libraries)
        if (*library != read)
            vector_push(&others, *library);
    if (read && others.count) {
        struct finding *finding =
            add_finding(check, FINDING_SEVERAL_RUNTIMES, "the process has %s runtimes; this report reads only %s",
                        others.count == 1 ? "two" : "several", read->path);
        json_t *paths = json_array();
        vector_each (other, &others)
            json_array_append_new(paths, json_text((*other)->path));
        add_evidence(finding, "path", json_text(read->path));
        add_evidence(finding, "others", paths);
        add_detail(check, finding, "managed frames of %s have no names", others.items[0]->path);
    }
    vector_free(&others);
    vector_free(&libraries);
}

static void report_wrong_file(struct check *check, const struct process_file *file)
{
    struct finding *finding =
        add_finding(check, FINDING_WRONG_FILE, "%s is another build than the process had loaded", file->found_path);
    add_evidence(finding, "path", json_text(file->recorded_path));
    add_evidence(finding, "found_path", json_text(file->found_path));
    add_evidence(finding, "expected", json_text(file->wanted_identity));
    add_evidence(finding, "found", json_text(file->found_identity));
    add_detail(check, finding, "it was not used, so %s may be missing; supply the right one with --search DIR",
               ends_with(file->recorded_path, ".pdb") ? "source lines" : "names or frames");
}

static void report_unused_layout(struct check *check)
{
    const char *path = check->target->unused_layout;
    struct finding *finding = add_finding(check, FINDING_WRONG_FILE, "%s describes another runtime", path);
    add_evidence(finding, "path", json_text(path));
    add_evidence(finding, "found_path", json_text(path));
    add_evidence(finding, "expected", json_null());
    add_evidence(finding, "found", json_null());
    add_detail(check, finding, "it was not used, since another layout fits better");
}

static bool is_missing(const struct process_file *file)
{
    return file->state == FILE_MISSING && file->missed;
}

static bool is_unverified(const struct process_file *file)
{
    return file->state == FILE_UNVERIFIED;
}

typedef VECTOR(const struct process_file *) file_list;

static int compare_paths(const void *left, const void *right)
{
    return strcmp((*(const struct process_file *const *)left)->recorded_path,
                  (*(const struct process_file *const *)right)->recorded_path);
}

/* The process lists files in the order of first use, which depends on the commands that ran earlier. */
static file_list files_by_path(const struct process *process)
{
    file_list files = {0};
    vector_each (file, &process->files)
        if (!(*file)->only_listed)
            vector_push(&files, *file);
    vector_sort(&files, compare_paths);
    return files;
}

/* Makes one finding for all the selected files, since a dump that has left its machine misses dozens. */
static struct finding *report_files(struct check *check, const file_list *all, enum finding_kind kind,
                                    bool (*selects)(const struct process_file *), const char *problem)
{
    struct text names = {0};
    json_t *files = json_array(), *seen = json_object();
    const char *first = NULL;
    vector_each (entry, all) {
        const struct process_file *file = *entry;
        /* Two load contexts can each have loaded the same assembly. */
        if (!selects(file) || json_object_get(seen, file->recorded_path))
            continue;
        json_object_set_new_nocheck(seen, file->recorded_path, json_true());
        first = first ? first : file->recorded_path;
        if (json_array_size(files) < MOST_FILES_NAMED)
            text_format(&names, "%s%s", names.length ? ", " : "", path_name(file->recorded_path));
        json_array_append_new(files, json_pack("{s:o, s:o}", "path", json_text(file->recorded_path), "identity",
                                               json_text(file->wanted_identity)));
    }
    if (json_array_size(files) > MOST_FILES_NAMED)
        text_format(&names, " and %zu more", json_array_size(files) - MOST_FILES_NAMED);
    struct finding *finding = first ? add_finding(check, kind, "%s: %s", problem, text_string(&names)) : NULL;
    if (finding) {
        add_evidence(finding, "path", json_text(first));
        add_evidence(finding, "files", json_incref(files));
    }
    json_decref(files);
    json_decref(seen);
    text_free(&names);
    return finding;
}

void name_all_frames(struct target *target)
{
    struct map seen = {0};
    if (target->clr)
        clr_version(target->clr);
    vector_each (thread, &target->threads)
        vector_each (frame, &thread_stack(target, thread)->frames)
            if (!frame->record && map_add(&seen, frame->ip))
                frame_place(target, frame, frame->kind == FRAME_MANAGED);
    map_free(&seen);
}

static void report_stress_log(struct check *check)
{
    struct stress_log log;
    if (!check->clr || !clr_stress_log(check->clr, &log))
        return;
    struct finding *finding =
        add_finding(check, FINDING_STRESS_LOG, "the runtime kept a stress log; dumplog in rtdump sos prints it");
    add_evidence(finding, "address", json_address(log.address));
}

void check_dump(struct check *check)
{
    struct target *target = check->target;
    if (target->dump->truncated)
        report_truncation(check);
    if (target->runtime_image && !target->clr && !runtime_is_starting(check))
        report_unknown_layout(check);
    report_other_runtimes(check);
    if (target->unused_layout)
        report_unused_layout(check);
    report_stress_log(check);
    file_list files = files_by_path(target->process);
    check->result->examined = files.count;
    vector_each (file, &files)
        if ((*file)->state == FILE_WRONG && should_report(check, FINDING_WRONG_FILE, (uintptr_t)*file))
            report_wrong_file(check, *file);
    if (target->process->limit_met)
        check_partial(check, target->process->limit_met);
    bool no_files = check->analysis->options.no_files;
    struct finding *missing =
        report_files(check, &files, FINDING_MISSING_FILE, is_missing, no_files ? "not read" : "not found");
    if (missing)
        add_detail(check, missing, "names or frames in them may be missing; %s",
                   no_files ? "leave out --no-files" : "supply them with --search DIR");
    report_files(check, &files, FINDING_UNVERIFIED_FILE, is_unverified,
                 "used, although the dump holds nothing to verify them by");
    vector_free(&files);
}
