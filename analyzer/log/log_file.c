#include "log/log_file.h"

#include <strings.h>

#include "base/budgets.h"
#include "base/encoding.h"
#include "base/file.h"
#include "dump/codec.h"
#include "dump/unpack.h"

enum {
    LONGEST_RECORD = 1 << 20,
};

static bool may_be_split(struct bytes contents)
{
    return !may_have_byte_order_mark(contents) || bytes_start_with(contents, "\xef\xbb\xbf", 3);
}

bool log_file_open(struct log_file *file, const char *path, struct error *error)
{
    *file = (struct log_file){0};
    if (!map_unpacked_text(path, &file->contents, error))
        return false;
    size_t size = file->contents.size, most = (size_t)MAX_LOG_GIB << 30;
    bool splits = may_be_split(file->contents);
    file->start_left_out = size > (splits ? most : MAX_LOG_SIZE);
    file->rest = bytes_from(file->contents, splits && size > most ? size - most : 0);
    return true;
}

/* The lines after a record's first are indented, so a piece ends before a line that is not. */
static size_t piece_length(struct bytes rest)
{
    /* The odd piece comes first, so that the log's end, where a process dies, is never split. */
    size_t least = (rest.size - 1) % LOG_PIECE_SIZE + 1;
    for (size_t at = least; at < rest.size && at < least + LONGEST_RECORD; at++)
        if (rest.data[at - 1] == '\n' && rest.data[at] > ' ')
            return at;
    return least;
}

struct bytes log_file_next(struct log_file *file)
{
    if (!file->rest.size)
        return (struct bytes){0};
    size_t length = may_be_split(file->contents) ? piece_length(file->rest) : file->rest.size;
    struct bytes piece = bytes_slice(file->rest, 0, length);
    file_release(bytes_slice(file->contents, 0, (size_t)(piece.data - file->contents.data)));
    file->rest = bytes_from(file->rest, length);
    return piece;
}

void log_file_close(struct log_file *file)
{
    file_unmap(&file->contents);
}

size_t log_name_stem(const char *name)
{
    static const char *const endings[] = {".log", ".txt", ".jsonl", ".ndjson"};
    size_t length = length_without_codec_ending(name), number = length;
    while (number && name[number - 1] >= '0' && name[number - 1] <= '9')
        number--;
    if (number && number < length && name[number - 1] == '.')
        length = number - 1;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length > size && strncasecmp(name + length - size, endings[i], size) == 0)
            return length - size;
    }
    return 0;
}
