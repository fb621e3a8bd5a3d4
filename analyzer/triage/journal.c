#include "triage/journal.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"

enum {
    KEY_DIGITS = 16,
};

static const char line_start[] = "{\"key\":\"";

static struct bytes line_at(struct bytes rest)
{
    const uint8_t *end = memchr(rest.data, '\n', rest.size);
    return end ? bytes_slice(rest, 0, (size_t)(end - rest.data) + 1) : rest;
}

static void index_lines(struct journal *journal)
{
    for (struct bytes rest = journal->contents; rest.size; rest = bytes_from(rest, line_at(rest).size)) {
        struct bytes digits = bytes_slice(line_at(rest), strlen(line_start), KEY_DIGITS);
        char key[KEY_DIGITS + 1] = "";
        if (digits.data && bytes_start_with(rest, line_start, strlen(line_start)))
            map_put(&journal->lines, strtoull(memcpy(key, digits.data, KEY_DIGITS), NULL, 16), (void *)rest.data);
    }
}

bool journal_open(struct journal *journal, const char *path, struct error *error)
{
    struct bytes *contents = &journal->contents;
    if (access(path, F_OK) == 0 && !file_map(path, contents, error))
        return false;
    /* A full disk can cut even the first line. */
    size_t first_length = contents->size ? line_at(*contents).size - 1 : 0;
    size_t compared = first_length && first_length < strlen(line_start) ? first_length : strlen(line_start);
    if (contents->size && !bytes_start_with(*contents, line_start, compared)) {
        file_unmap(contents);
        return fail(error, "it exists and is no results file of rtdump triage");
    }
    journal->file = fopen(path, "ae");
    if (!journal->file)
        return fail(error, "%s", strerror(errno));
    setvbuf(journal->file, NULL, _IONBF, 0);
    if (contents->size && contents->data[contents->size - 1] != '\n')
        fputc('\n', journal->file);
    index_lines(journal);
    return true;
}

void journal_close(struct journal *journal)
{
    if (journal->file)
        fclose(journal->file);
    file_unmap(&journal->contents);
    map_free(&journal->lines);
    *journal = (struct journal){0};
}

json_t *journal_recall(const struct journal *journal, uint64_t key)
{
    const uint8_t *start = map_get(&journal->lines, key);
    if (!start)
        return NULL;
    struct bytes line = line_at(bytes_from(journal->contents, (size_t)(start - journal->contents.data)));
    return json_loadb((const char *)line.data, line.size, 0, NULL);
}

bool journal_keep(struct journal *journal, uint64_t key, json_t *answer)
{
    char *encoded = journal->file ? json_dumps(answer, JSON_COMPACT | JSON_EMBED) : NULL;
    if (!encoded)
        return !journal->file;
    struct text line = {0};
    text_format(&line, "%s%016" PRIx64 "\",\"schema_version\":%d,%s}\n", line_start, key, TRIAGE_SCHEMA_VERSION,
                encoded);
    /* One write, so that runs that share the file do not mix their lines. */
    bool written = write(fileno(journal->file), line.data, line.length) == (ssize_t)line.length;
    text_free(&line);
    free(encoded);
    return written;
}
