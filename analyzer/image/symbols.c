#include "image/symbols.h"

#include "image/demangle.h"
#include "image/pe_module.h"
#include "image/symbol_table.h"

enum {
    /* An ELF and a Mach-O symbol keep their address at the same offset. */
    ENTRY_ADDRESS = 8,
    /* The offset of an ELF symbol's size. A Mach-O entry ends before it, so its size reads as 0. */
    ENTRY_SIZE = 16,
    /* About where sorting a table costs as much as the scans so far. */
    LOOKUPS_BEFORE_SORTING = 128,
    /* Aliases, and labels inside a function. */
    NEIGHBOURS_EXAMINED = 64,
};

struct symbol_index *symbol_index_of(struct process *process, struct image *image)
{
    if (image->state->symbols)
        return image->state->symbols;
    struct symbol_index *index = image->state->symbols = allocate(1, sizeof *index);
    if (image->kind != IMAGE_PE && image_has_headers(process, image))
        (image->kind == IMAGE_ELF ? add_elf_symbol_tables : add_macho_symbol_tables)(process, image, index);
    return index;
}

void symbol_index_destroy(struct symbol_index *index)
{
    if (!index)
        return;
    vector_each (table, &index->tables)
        vector_free(&table->sorted);
    vector_free(&index->tables);
    vector_free(&index->function_starts);
    vector_free(&index->publics);
    map_free(&index->by_address);
    free(index);
}

static bool entry_at(const struct symbol_table *table, size_t offset, struct table_entry *entry)
{
    return table->decode((struct bytes){table->entries.data + offset, table->entry_size}, entry);
}

/* NULL for what is not a name: Arm's mapping symbols, and those that Apple strips from its cache. */
static const char *name_of(const struct symbol_table *table, const struct table_entry *entry)
{
    const char *name = bytes_string(table->strings, entry->name);
    return name && *name && *name != '$' && !strstr(name, "<redacted>") && !strchr(name, (char)ABSENT_BYTE) ? name
                                                                                                            : NULL;
}

struct lookup {
    uint64_t address; /* before the bias */
    struct table_entry best;
    const char *name;
};

/* Of aliases, the one that a programmer would have written: raise, not __GI_raise or gsignal. */
static bool is_better(const struct lookup *lookup, const struct table_entry *entry, const char *name)
{
    if (!lookup->name)
        return true;
    if (!entry->size != !lookup->best.size)
        return entry->size;
    if (entry->address != lookup->best.address)
        return entry->address > lookup->best.address;
    if (strspn(name, "_") != strspn(lookup->name, "_"))
        return strspn(name, "_") < strspn(lookup->name, "_");
    if (entry->global != lookup->best.global)
        return entry->global;
    return strlen(name) != strlen(lookup->name) ? strlen(name) < strlen(lookup->name) : strcmp(name, lookup->name) < 0;
}

static void consider(struct lookup *lookup, const struct symbol_table *table, const struct table_entry *entry)
{
    if (lookup->address - entry->address >= entry->size && lookup->address != entry->address)
        return;
    const char *name = name_of(table, entry);
    if (name && is_better(lookup, entry, name)) {
        lookup->best = *entry;
        lookup->name = name;
    }
}

static int compare_entries(const void *left, const void *right)
{
    return compare_u64(((const struct table_entry *)left)->address, ((const struct table_entry *)right)->address);
}

/* Decodes only the entries whose raw address and size cover the wanted address. */
static void scan_table(struct lookup *lookup, const struct symbol_table *table)
{
    const uint64_t address = lookup->address;
    const size_t entry_size = table->entry_size;
    const uint8_t *next = table->entries.data;
    for (size_t left = table->entries.size / entry_size; left; left--, next += entry_size) {
        struct bytes bytes = {next, entry_size};
        struct table_entry entry;
        uint64_t size = bytes_u64(bytes, ENTRY_SIZE); /* all ones in a page that the dump lacks */
        if (address - bytes_u64(bytes, ENTRY_ADDRESS) <= size && size <= UINT32_MAX && table->decode(bytes, &entry))
            consider(lookup, table, &entry);
    }
}

static void sort_table(struct symbol_table *table)
{
    struct table_entry entry;
    for (size_t offset = 0; offset + table->entry_size <= table->entries.size; offset += table->entry_size)
        if (entry_at(table, offset, &entry))
            vector_push(&table->sorted, entry);
    vector_sort(&table->sorted, compare_entries);
}

static void search_table(struct lookup *lookup, struct symbol_table *table)
{
    if (++table->lookups < LOOKUPS_BEFORE_SORTING) {
        scan_table(lookup, table);
        return;
    }
    if (table->lookups == LOOKUPS_BEFORE_SORTING)
        sort_table(table);
    size_t after = vector_upper_bound(&table->sorted, address, lookup->address);
    for (size_t i = after; i > 0 && after - i < NEIGHBOURS_EXAMINED; i--)
        consider(lookup, table, &table->sorted.items[i - 1]);
}

static const char *readable_name(struct arena *arena, const struct image *image, const char *name)
{
    name += image->kind == IMAGE_MACHO && *name == '_';
    char *plain = arena_string(arena, name);
    plain[strcspn(plain, "@")] = '\0'; /* a symbol version */
    return demangle(arena, plain);
}

static const struct symbol *find_pe_symbol(struct process *process, struct image *image, uint64_t address)
{
    struct arena *arena = &process->state->arena;
    struct address_range function;
    const char *name = pe_module_function_name(process, image, address, &function);
    return name ? arena_copy(arena, &(struct symbol){demangle(arena, name), function.start, function.size}, 1,
                             sizeof(struct symbol))
                : NULL;
}

static const struct symbol *find_symbol(struct process *process, struct image *image, uint64_t address)
{
    if (image->kind == IMAGE_PE)
        return find_pe_symbol(process, image, address);
    struct symbol_index *index = symbol_index_of(process, image);
    struct address_range function = {address, 0};
    if (image->kind == IMAGE_MACHO)
        macho_function_at(process, image, address, &function);
    struct lookup lookup = {.address = function.start - image->state->bias};
    vector_each (table, &index->tables)
        if (!lookup.name)
            search_table(&lookup, table);
    if (!lookup.name) {
        if (image->kind == IMAGE_ELF && !image_file(process, image)->contents.data)
            image->state->file->missed = true;
        return NULL;
    }
    struct symbol *symbol = arena_new(&process->state->arena, struct symbol);
    symbol->name = readable_name(&process->state->arena, image, lookup.name);
    symbol->address = lookup.best.address + image->state->bias;
    symbol->size = function.size ? function.size : lookup.best.size;
    return symbol;
}

bool image_symbol_at(struct process *process, struct image *image, uint64_t address, struct symbol *symbol)
{
    struct map *known = &symbol_index_of(process, image)->by_address;
    if (!map_has(known, address))
        map_put(known, address, (void *)find_symbol(process, image, address));
    const struct symbol *found = map_get(known, address);
    if (found)
        *symbol = *found;
    return found != NULL;
}

uint64_t image_symbol_address(struct process *process, struct image *image, const char *name)
{
    if (image->kind == IMAGE_PE)
        return pe_module_export(process, image, name);
    const struct symbol_index *index = symbol_index_of(process, image);
    uint32_t prefix = image->kind == IMAGE_MACHO;
    size_t size = strlen(name) + 1;
    for (size_t i = index->tables.count; i-- > 0;) { /* the smallest first */
        const struct symbol_table *table = &index->tables.items[i];
        struct table_entry entry;
        for (size_t offset = 0; offset + table->entry_size <= table->entries.size; offset += table->entry_size)
            if (entry_at(table, offset, &entry) && (!prefix || bytes_u8(table->strings, entry.name) == '_') &&
                bytes_start_with(bytes_from(table->strings, (uint64_t)entry.name + prefix), name, size))
                return entry.address + image->state->bias;
    }
    return 0;
}
