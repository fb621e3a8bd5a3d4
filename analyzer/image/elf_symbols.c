#include "base/budgets.h"
#include "image/elf_image.h"
#include "image/symbol_table.h"
#include "image/symbols.h"

bool decode_elf_symbol(struct bytes entry, struct table_entry *decoded)
{
    uint8_t info = bytes_u8(entry, offsetof(Elf64_Sym, st_info));
    uint16_t section = bytes_u16(entry, offsetof(Elf64_Sym, st_shndx));
    *decoded = (struct table_entry){
        .address = bytes_u64(entry, offsetof(Elf64_Sym, st_value)),
        .size = bytes_u64(entry, offsetof(Elf64_Sym, st_size)),
        .name = bytes_u32(entry, offsetof(Elf64_Sym, st_name)),
        .global = ELF64_ST_BIND(info) == STB_GLOBAL,
    };
    bool has_address = ELF64_ST_TYPE(info) <= STT_FUNC || ELF64_ST_TYPE(info) == STT_GNU_IFUNC;
    return has_address && section != SHN_UNDEF && section < SHN_LORESERVE && decoded->size <= UINT32_MAX;
}

static bool add_table(struct symbol_index *index, struct bytes entries, struct bytes strings)
{
    if (!entries.size || !strings.size)
        return false;
    vector_push(&index->tables, (struct symbol_table){.entries = entries,
                                                      .strings = strings,
                                                      .entry_size = sizeof(Elf64_Sym),
                                                      .decode = decode_elf_symbol});
    return true;
}

static bool add_section(struct symbol_index *index, struct bytes file, const char *name)
{
    Elf64_Shdr symbols, strings;
    return elf_find_section(file, name, &symbols) && elf_section_at(file, symbols.sh_link, &strings) &&
           add_table(index, elf_section_bytes(file, &symbols), elf_section_bytes(file, &strings));
}

/* Copies the pages of a table that the dump holds, and fills the others with ABSENT_BYTE. */
static struct bytes partial_table(struct process *process, uint64_t address, uint64_t size)
{
    struct bytes whole = saved_bytes(process, address, size);
    if (whole.data || !process_may_copy(process, size))
        return whole;
    uint8_t *copy = arena_allocate(&process->state->arena, size, 1);
    for (uint64_t done = 0, piece; done < size; done += piece) {
        piece = PAGE_BYTES - (address + done) % PAGE_BYTES;
        piece = piece < size - done ? piece : size - done;
        if (!memory_readable(process_read(process, address + done, copy + done, piece)))
            memset(copy + done, ABSENT_BYTE, piece);
    }
    return (struct bytes){copy, size};
}

/* Only the old kind of hash table states the count. Otherwise the symbols end where the next table starts. */
static uint64_t dynamic_symbols_size(struct process *process, struct image *image, uint64_t symbols)
{
    static const uint64_t neighbours[] = {DT_STRTAB, DT_VERSYM, DT_VERDEF, DT_VERNEED, DT_GNU_HASH, DT_HASH, DT_RELA};
    uint64_t hash = elf_dynamic_address(process, image, DT_HASH);
    uint32_t count = 0;
    if (hash && process_read_u32(process, hash + sizeof count, &count))
        return count * sizeof(Elf64_Sym);
    const struct image_segment *segment = image_segment_at(image, symbols);
    uint64_t end = segment ? segment->start + segment->file_size : symbols;
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        uint64_t address = elf_dynamic_address(process, image, neighbours[i]);
        if (address > symbols && address < end)
            end = address;
    }
    return end - symbols;
}

static void add_loaded_symbols(struct process *process, struct image *image, struct symbol_index *index)
{
    uint64_t symbols = elf_dynamic_address(process, image, DT_SYMTAB);
    uint64_t strings = elf_dynamic_address(process, image, DT_STRTAB);
    if (symbols && strings)
        add_table(index, partial_table(process, symbols, dynamic_symbols_size(process, image, symbols)),
                  partial_table(process, strings, elf_dynamic_value(process, image, DT_STRSZ)));
}

void add_elf_symbol_tables(struct process *process, struct image *image, struct symbol_index *index)
{
    struct bytes file = image_file(process, image)->contents;
    if (!add_section(index, file, ".symtab"))
        add_section(index, image_debug_file(process, image), ".symtab");
    if (!add_section(index, file, ".dynsym"))
        add_loaded_symbols(process, image, index);
}
