#include "inputs/sniff.h"

#include <elf.h>
#include <strings.h>

#include "base/budgets.h"
#include "base/file.h"
#include "base/text.h"
#include "dump/codec.h"
#include "dump/dump.h"

enum {
    SNIFFED_SIZE = 512,
    TAR_MAGIC_OFFSET = 257,
};

static bool starts_with_any(struct bytes start, const char *const *magics, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (bytes_start_with(start, magics[i], strlen(magics[i])))
            return true;
    return false;
}

enum content_kind sniff_plain(struct bytes start)
{
    static const char *const archives[] = {"PK\3\4", "PK\5\6", "7z\xbc\xaf\x27\x1c", "Rar!\x1a"};
    /* ELF, Mach-O and its universal form, PE, and the two kinds of PDB. */
    static const char *const binaries[] = {ELFMAG, "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe", "MZ",
                                           "BSJB", "Microsoft C/C++"};
    if (starts_like_dump(start))
        return CONTENT_DUMP;
    if (starts_with_any(start, archives, COUNT_OF(archives)) ||
        bytes_start_with(bytes_from(start, TAR_MAGIC_OFFSET), "ustar", 5))
        return CONTENT_ARCHIVE;
    return starts_with_any(start, binaries, COUNT_OF(binaries)) ? CONTENT_BINARY : CONTENT_OTHER;
}

static enum content_kind sniff_compressed(const struct codec *codec, struct bytes contents)
{
    uint8_t start[SNIFFED_SIZE];
    contents.size = contents.size < MAX_SNIFFED_INPUT ? contents.size : MAX_SNIFFED_INPUT;
    size_t size = codec_unpack(codec, contents, start, sizeof start);
    enum content_kind kind = size ? sniff_plain((struct bytes){start, size}) : CONTENT_UNREADABLE;
    return kind == CONTENT_BINARY ? CONTENT_OTHER : kind;
}

enum content_kind sniff_file(const char *path)
{
    struct bytes contents;
    if (!file_map(path, &contents, NULL))
        return CONTENT_UNREADABLE;
    const struct codec *codec = codec_for(contents);
    enum content_kind kind = codec ? sniff_compressed(codec, contents) : sniff_plain(contents);
    file_unmap(&contents);
    return kind;
}

static bool has_ending(const char *name, size_t length, const char *ending)
{
    return length >= strlen(ending) && strncasecmp(name + length - strlen(ending), ending, strlen(ending)) == 0;
}

bool is_named_like_dump(const char *name)
{
    size_t length = length_without_codec_ending(name);
    if (has_ending(name, length, ".dmp") || has_ending(name, length, ".mdmp") || has_ending(name, length, ".core"))
        return true;
    size_t word = starts_with(name, "coredump") ? strlen("coredump") : starts_with(name, "core") ? strlen("core") : 0;
    return word && (length == word || (name[word] == '.' && word + strspn(name + word, ".0123456789") >= length));
}

bool is_named_like_archive(const char *name)
{
    static const char *const endings[] = {".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tzst", ".7z", ".rar"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (has_ending(name, strlen(name), endings[i]))
            return true;
    return strcasestr(name, ".tar.");
}
