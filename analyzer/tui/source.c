/* The lines of a source file around a frame's. The file is searched for in the same places as libraries. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "tui/page.h"

enum {
    LINES_AROUND = 3,
    LINES_AROUND_WHEN_TALL = 8,
    TALL_SCREEN = 40,
    LONGEST_SOURCE_LINE = 1000,
    TAB_WIDTH = 4,
};

static enum file_state judge_source(void *context, struct bytes candidate, char identity[static 64])
{
    (void)context;
    identity[0] = 0;
    return candidate.size ? FILE_UNVERIFIED : FILE_WRONG;
}

static const struct process_file *find_source(struct browser *browser, const char *path)
{
    uint64_t hash = XXH3_64bits_withSeed(path, strlen(path), 0);
    struct process_file *file = map_get(&browser->sources, hash);
    if (!file || strcmp(file->recorded_path, path) != 0) {
        file = process_find_file(browser->target->process, path, NULL, judge_source, NULL);
        map_put(&browser->sources, hash, file);
    }
    return file;
}

static void add_source_line(struct page *page, uint32_t number, bool current, const char *start, size_t length)
{
    struct text text = {0};
    for (size_t i = 0; i < length && i < LONGEST_SOURCE_LINE; i++) {
        if (start[i] == '\t')
            text_format(&text, "%*s", (int)(TAB_WIDTH - text.length % TAB_WIDTH), "");
        else if (start[i] && (start[i] != '\r' || i + 1 < length))
            text_append_bytes(&text, &start[i], 1);
    }
    struct line *line = page_add(page, (struct link){0});
    line_format(line, current ? INK_WARNING : INK_FAINT, "%s%5" PRIu32 "  ", current ? "=>" : "  ", number);
    line_append(line, current ? INK_STRONG : INK_PLAIN, text_string(&text));
    text_free(&text);
}

void add_source_rows(struct page *page, const char *path, uint32_t wanted)
{
    const struct process_file *file = find_source(page->browser, path);
    if (!file->contents.size) {
        page_fact(page, "source", (struct link){0}, "%s:%" PRIu32 " was not found; --search DIR looks below DIR", path,
                  wanted);
        return;
    }
    page_heading(page, "%s:%" PRIu32, path_name(path), wanted);
    line_format(&vector_last(&page->rows)->line, INK_FAINT, "  unverified, from %s", file->found_path);
    uint32_t around = terminal_height(page->browser->terminal) >= TALL_SCREEN ? LINES_AROUND_WHEN_TALL : LINES_AROUND;
    const char *start = (const char *)file->contents.data, *end = start + file->contents.size;
    uint32_t number = 1;
    for (; start < end && number <= (uint64_t)wanted + around; number++) {
        const char *line_end = memchr(start, '\n', (size_t)(end - start));
        size_t length = (size_t)((line_end ? line_end : end) - start);
        if ((uint64_t)number + around >= wanted)
            add_source_line(page, number, number == wanted, start, length);
        start = line_end ? line_end + 1 : end;
    }
    if (number <= wanted)
        line_format(page_add(page, (struct link){0}), INK_WARNING, "the file has only %" PRIu32 " lines", number - 1);
}
