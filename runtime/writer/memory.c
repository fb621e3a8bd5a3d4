#include "writer/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

enum {
    PAGEMAP_FIRST_BATCH = 32,
    PAGEMAP_LARGEST_BATCH = 2048
};

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* "start-end rwxp offset major:minor inode   path" */
static struct mapping parse_heading(char *line)
{
    static const char deleted[] = " (deleted)";
    struct mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, &line, 16);
    mapping.protection =
        (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) | (line[3] == 'x' ? PROT_EXEC : 0);
    mapping.shared = line[4] == 's';
    mapping.file_offset = strtoull(line + 5, &line, 16);
    mapping.device = strtoull(line, &line, 16) << 32;
    mapping.device |= strtoull(line + 1, &line, 16);
    mapping.inode = strtoull(line, &line, 10);
    mapping.path = line + strspn(line, " ");
    size_t length = strlen(mapping.path);
    mapping.deleted = length > strlen(deleted) && strcmp(mapping.path + length - strlen(deleted), deleted) == 0;
    return mapping;
}

static void parse_detail(const char *line, struct mapping *mapping)
{
    if (has_prefix(line, "Anonymous:") || has_prefix(line, "Swap:") || has_prefix(line, "Private_Hugetlb:"))
        mapping->has_private_data |= strtoull(strchr(line, ':') + 1, NULL, 10) != 0;
    else if (has_prefix(line, "VmFlags:"))
        mapping->excluded = strstr(line, " dd") || strstr(line, " io") || strstr(line, " pf");
}

static void parse_smaps(struct memory *memory)
{
    struct mapping *current = NULL;
    uint64_t covered = 0;
    char *rest = memory->text.data;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        if (*line >= 'A' && *line <= 'Z') {
            if (current)
                parse_detail(line, current);
            continue;
        }
        /* When a process reads its own mappings, the growing buffer moves, and can be listed twice. */
        struct mapping mapping = parse_heading(line);
        current = mapping.start >= covered ? scratch_extend(&memory->mappings, sizeof mapping) : NULL;
        if (current) {
            *current = mapping;
            covered = mapping.end;
        }
    }
}

bool memory_open(struct memory *memory, pid_t owner, struct problem *problem)
{
    *memory = (struct memory){
        .owner = owner,
        .page_size = (uint64_t)sysconf(_SC_PAGESIZE),
        .mem_file = proc_open(owner, "mem"),
        .pagemap_file = proc_open(owner, "pagemap"),
    };
    if (!proc_read(owner, "smaps", &memory->text))
        return problem_set(problem, errno, "cannot read /proc/%d/smaps", owner);
    parse_smaps(memory);
    if (memory->mappings.failed)
        return problem_set(problem, ENOMEM, "cannot list the mappings of process %d", owner);
    return memory->mappings.size || problem_set(problem, 0, "process %d has no memory", owner);
}

void memory_close(struct memory *memory)
{
    if (memory->mem_file >= 0)
        close(memory->mem_file);
    if (memory->pagemap_file >= 0)
        close(memory->pagemap_file);
    scratch_free(&memory->mappings);
    scratch_free(&memory->text);
}

size_t memory_read_some(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    /* process_vm_readv copies once where /proc/PID/mem copies twice, but sandboxes often forbid it. */
    struct iovec local = {buffer, size}, remote = {(void *)address, size};
    ssize_t got = process_vm_readv(memory->owner, &local, 1, &remote, 1, 0);
    if (got <= 0)
        got = pread(memory->mem_file, buffer, size, (off_t)address);
    return got > 0 ? (size_t)got : 0;
}

uint64_t memory_run_end(const struct memory *memory, uint64_t start, uint64_t end, bool *touched)
{
    uint64_t entries[PAGEMAP_LARGEST_BATCH];
    uint64_t batch = PAGEMAP_FIRST_BATCH, address = start;
    *touched = true;
    while (address < end) {
        uint64_t left = (end - address) / memory->page_size;
        ssize_t got = pread(memory->pagemap_file, entries, (left < batch ? left : batch) * sizeof *entries,
                            (off_t)(address / memory->page_size * sizeof *entries));
        if (got < (ssize_t)sizeof *entries)
            return *touched ? end : address;
        for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, address += memory->page_size) {
            bool in_use = (entries[i] & PAGE_PRESENT_OR_SWAPPED) != 0;
            if (address != start && in_use != *touched)
                return address;
            *touched = in_use;
        }
        if (batch < PAGEMAP_LARGEST_BATCH)
            batch *= 2;
    }
    return end;
}
