/* What triage reads besides dumps and logs. It unpacks no archive and opens no URL. */
#include <unistd.h>

#include "inputs/cache.h"
#include "inputs/sniff.h"
#include "inputs/url.h"
#include "log/crash_report.h"
#include "targets.h"
#include "triage/known_issues.h"
#include "triage/output.h"

static void read_name(const char *name, struct arena *arena)
{
    const char *path = arena_format(arena, "/%s/", safe_relative_path(name, arena));
    if (strstr(path, "/../") || strstr(path, "//"))
        abort();
    if (!is_url(name))
        return;
    url_file_name(name, arena);
    url_parameter(name, "access_token", arena);
    if (strchr(url_redacted(name, arena), '?'))
        abort();
}

static void merge_and_print(struct bytes stored)
{
    static void (*const formats[])(const struct summary *, struct text *) = {format_table, format_json, format_markdown,
                                                                             format_html};
    struct summary summary = {0};
    struct error error;
    if (summary_merge(&summary, stored, &error)) {
        summary_finish(&summary);
        for (size_t i = 0; i < COUNT_OF(formats); i++) {
            struct text text = {0};
            formats[i](&summary, &text);
            if (strchr(text_string(&text), '\033'))
                abort();
            text_free(&text);
        }
    }
    summary_free(&summary);
}

void fuzz_triage(struct bytes input)
{
    struct memory_file file = memory_file_create(input);
    struct arena arena = {0};
    struct crash_report report;
    struct known_issues issues = {0};
    struct error error;
    sniff_file(file.path);
    crash_report_read(file.path, &arena, &report);
    known_issues_read(&issues, file.path, &error);
    known_issues_free(&issues);
    merge_and_print(input);
    read_name(arena_format(&arena, "%.*s", (int)input.size, input.size ? (const char *)input.data : ""), &arena);
    arena_free(&arena);
    close(file.descriptor);
}
