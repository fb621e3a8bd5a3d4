#include "inputs/sniff.h"

#include "base/budgets.h"
#include "base/file.h"
#include "base/text.h"
#include "dump/codec.h"
#include "dump/dump.h"

enum {
    SNIFFED_SIZE = 512,
    TAR_MAGIC_OFFSET = 257,
};

static enum content_kind sniff_plain(struct bytes start)
{
    if (starts_like_dump(start))
        return CONTENT_DUMP;
    bool is_archive = bytes_start_with(start, "PK\3\4", 4) || bytes_start_with(start, "PK\5\6", 4) ||
                      bytes_start_with(bytes_from(start, TAR_MAGIC_OFFSET), "ustar", 5) ||
                      (bytes_start_with(start, "BZh", 3) && bytes_start_with(bytes_from(start, 4), "1AY&SY", 6));
    return is_archive ? CONTENT_ARCHIVE : CONTENT_OTHER;
}

static enum content_kind sniff_compressed(const struct codec *codec, struct bytes contents)
{
    uint8_t start[SNIFFED_SIZE];
    contents.size = contents.size < MAX_SNIFFED_INPUT ? contents.size : MAX_SNIFFED_INPUT;
    size_t size = codec_unpack(codec, contents, start, sizeof start);
    return sniff_plain((struct bytes){start, size});
}

enum content_kind sniff_file(const char *path)
{
    struct bytes contents;
    if (!file_map(path, &contents, NULL))
        return CONTENT_OTHER;
    const struct codec *codec = codec_for(contents);
    enum content_kind kind = codec ? sniff_compressed(codec, contents) : sniff_plain(contents);
    file_unmap(&contents);
    return kind;
}

bool is_named_like_dump(const char *name)
{
    if (ends_with(name, ".dmp") || ends_with(name, ".core") || strcmp(name, "core") == 0)
        return true;
    return starts_with(name, "core.") && !name[strlen("core") + strspn(name + strlen("core"), ".0123456789")];
}

bool is_named_like_archive(const char *name)
{
    return ends_with(name, ".zip") || ends_with(name, ".tar") || ends_with(name, ".tgz") || strstr(name, ".tar.");
}
