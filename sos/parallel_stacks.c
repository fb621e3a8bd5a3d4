/* The managed stacks of all threads as one tree, in which threads share the outer frames that they have in common. */
#include <ctype.h>

#include "clr/types/names.h"
#include "sos/marks.h"
#include "sos/table.h"
#include "target/stacks.h"

enum {
    INDENT = 5,
    DEEPEST_INDENT = 40,
    IDS_SHOWN = 4,
};

struct path {
    uint64_t os_id;
    string_list names; /* outermost first */
};

/* Neighbouring paths that agree up to some depth. */
struct branch {
    struct path *items;
    size_t count;
};

typedef VECTOR(struct branch) branch_list;

struct tree {
    struct sos *sos;
    bool all_ids;
    struct map names;
};

/* Drops the namespaces from the types of a method's parameters. */
static const char *short_name(struct tree *tree, uint64_t method)
{
    char *name = map_get(&tree->names, method);
    const char *full = name ? NULL : clr_method_name(tree->sos->clr, method);
    if (!full)
        return name ? name : "<unknown>";
    name = arena_string(&tree->sos->arena, full);
    char *end = strchr(name, '('), *word = end;
    for (const char *next = end; next && *next; next++) {
        if (*next == '.' && word < end) {
            end = word;
            continue;
        }
        *end++ = *next;
        word = isalnum((unsigned char)*next) || *next == '_' ? word : end;
    }
    if (end)
        *end = 0;
    map_put(&tree->names, method, name);
    return name;
}

static int compare_paths(const void *left, const void *right)
{
    const struct path *one = left, *other = right;
    for (size_t i = 0; i < one->names.count && i < other->names.count; i++) {
        int order = strcmp(one->names.items[i], other->names.items[i]);
        if (order)
            return order;
    }
    return one->names.count != other->names.count ? compare_u64(one->names.count, other->names.count)
                                                  : compare_u64(one->os_id, other->os_id);
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch *one = left, *other = right;
    return one->count != other->count ? compare_u64(one->count, other->count)
                                      : compare_u64(one->items->os_id, other->items->os_id);
}

static bool agree_at(const struct path *one, const struct path *other, size_t depth)
{
    return depth < one->names.count && depth < other->names.count &&
           strcmp(one->names.items[depth], other->names.items[depth]) == 0;
}

/* Splits paths by their frame at `depth`, smallest branch first. Paths that end at `depth` are left out. */
static branch_list split(struct branch branch, size_t depth)
{
    branch_list parts = {0};
    vector_each (path, &branch) {
        if (parts.count && agree_at(vector_last(&parts)->items, path, depth))
            vector_last(&parts)->count++;
        else if (path->names.count > depth)
            vector_push(&parts, (struct branch){path, 1});
    }
    vector_sort(&parts, compare_branches);
    return parts;
}

static void print_ending_threads(struct tree *tree, struct branch branch, size_t depth, int indent)
{
    struct sos *sos = tree->sos;
    size_t count = 0;
    sos_begin_list(sos, "os_ids");
    for (; count < branch.count && branch.items[count].names.count == depth; count++) {
        uint64_t os_id = branch.items[count].os_id;
        sos_put(sos, NULL, as_number(os_id));
        if (!count)
            sos_text(sos, "%*s ~~~~ %" PRIx64, indent, "", os_id);
        else if (tree->all_ids || count < IDS_SHOWN)
            sos_text(sos, ",%" PRIx64, os_id);
    }
    sos_end(sos);
    if (count)
        sos_line(sos, "%s", !tree->all_ids && count > IDS_SHOWN ? "..." : "");
}

/* Recurses only where stacks diverge, so a deep stack needs no deep recursion. */
static void print_branch(struct tree *tree, struct branch branch, size_t first, int level)
{
    struct sos *sos = tree->sos;
    int indent = INDENT * (level < DEEPEST_INDENT ? level : DEEPEST_INDENT);
    size_t depth = first;
    while (agree_at(branch.items, vector_last(&branch), depth))
        depth++;
    sos_begin_object(sos, NULL);
    sos_put(sos, "thread_count", as_number(branch.count));
    branch_list parts = split(branch, depth);
    sos_begin_list(sos, "branches");
    vector_each (part, &parts)
        print_branch(tree, *part, depth, level + 1);
    sos_end(sos);
    vector_free(&parts);
    print_ending_threads(tree, branch, depth, indent);
    sos_begin_list(sos, "frames");
    while (depth > first && !sos_stopped(sos)) {
        sos_text(sos, "%*s%5zu", indent, "", branch.count);
        sos_field(sos, " ", NULL, as_string(branch.items->names.items[--depth]));
    }
    sos_end(sos);
    sos_end(sos);
}

static struct path read_path(struct tree *tree, const struct thread *thread)
{
    struct path path = {.os_id = thread->os_id};
    struct stack stack = thread_walk_stack(tree->sos->target, thread, 0);
    for (size_t i = stack.frames.count; i > 0; i--)
        if (stack.frames.items[i - 1].kind == FRAME_MANAGED)
            vector_push(&path.names, short_name(tree, stack.frames.items[i - 1].method));
    stack_free(&stack);
    return path;
}

static bool parallelstacks(struct sos *sos)
{
    struct tree tree = {.sos = sos};
    const struct sos_option options[] = {{"a allthreads", .given = &tree.all_ids}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0))
        return false;
    VECTOR(struct path) paths = {0};
    vector_each (thread, &sos->target->threads) {
        if (sos_progress(sos, "walking stacks", thread_index(sos, thread), sos->target->threads.count))
            break;
        struct path path = thread->managed ? read_path(&tree, thread) : (struct path){0};
        if (path.names.count)
            vector_push(&paths, path);
    }
    vector_sort(&paths, compare_paths);
    branch_list roots = split((struct branch){paths.items, paths.count}, 0);
    sos_put(sos, "thread_count", as_number(paths.count));
    sos_begin_list(sos, "roots");
    vector_each (root, &roots) {
        sos_literal(sos, "\n________________________________________________\n");
        print_branch(&tree, *root, 0, 0);
        sos_end_line(sos);
    }
    sos_end_line(sos);
    sos_line(sos, "==> %zu threads with %zu roots", paths.count, roots.count);
    vector_each (path, &paths)
        vector_free(&path->names);
    vector_free(&paths);
    vector_free(&roots);
    map_free(&tree.names);
    return true;
}

static const struct sos_command COMMANDS[] = {
    {"parallelstacks", "pstacks", parallelstacks, "[-allthreads]", "Merge all managed stacks into a tree.",
     "Each line counts the threads in that frame. ~~~~ gives the OS ids of those that stop there,\n"
     "four at most without -allthreads.",
     false},
};

const struct sos_group sos_parallel_stack_commands = {"Threads", COMMANDS, COUNT_OF(COMMANDS)};
