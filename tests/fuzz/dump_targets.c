/* The targets that work on a whole dump: SOS commands, and the whole path to the report. */
#include <unistd.h>

#include "report/report.h"
#include "sos/sos.h"
#include "targets.h"

enum {
    MOST_OUTPUT = 64 << 10,
    MOST_PATCHES = 32,
};

static const struct target_options NO_FILES = {.files.no_files = true};

static bool take_some_output(void *written, const char *data, size_t size)
{
    if (memchr(data, '\033', size))
        abort();
    return (*(size_t *)written += size) < MOST_OUTPUT;
}

/* Pipes and redirections belong to the prompt, and sos_run() starts no shell. They are kept from it all the same. */
void fuzz_commands(struct bytes input)
{
    static struct target *target;
    if (!target)
        target = target_open(sample_get(SAMPLE_REAL, 0)->copy.path, &NO_FILES, NULL);
    if (!input.size || memchr(input.data, '|', input.size) || memchr(input.data, '>', input.size))
        return;
    char *lines = strndup((const char *)input.data, input.size), *rest = lines;
    struct sos *sos = sos_open(target, &(struct sos_options){.json = input.size % 2, .analysis.no_files = true});
    for (const char *line; (line = strsep(&rest, "\n"));) {
        size_t written = 0;
        string_list completions = sos_complete(sos, line);
        vector_free(&completions);
        sos_run(sos, line, (struct sos_sink){take_some_output, &written}, NULL);
    }
    sos_close(sos);
    free(lines);
}

static void report_on(struct target *target)
{
    struct analysis *analysis = analysis_run(target, &(struct analysis_options){.no_files = true}, NULL);
    json_t *report = report_json(analysis);
    char *written = json_dumps(report, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    struct text text = {0}, json = {0};
    json_append_indented(report, &json);
    report_text(analysis, &(struct report_options){0}, &text);
    /* jansson refuses to write a string that is not valid UTF-8. */
    if (!written || strcmp(written, text_string(&json)) != 0 || strchr(text_string(&text), '\033'))
        abort();
    text_free(&text);
    text_free(&json);
    free(written);
    json_decref(report);
    analysis_free(analysis);
}

static void apply(const struct sample *sample, const struct patch *patch, bool undo)
{
    struct bytes file = sample->original->file;
    struct bytes old =
        patch->kind == PATCH_CUT ? bytes_from(file, patch->offset) : bytes_slice(file, patch->offset, patch->size % 9);
    if (!old.size || patch->kind == PATCH_LAYOUT)
        return;
    int descriptor = sample->copy.descriptor;
    bool failed = patch->kind == PATCH_CUT && !undo
                      ? ftruncate(descriptor, patch->offset)
                      : pwrite(descriptor, undo ? old.data : (const void *)&patch->value, old.size, patch->offset) < 0;
    if (failed)
        abort();
}

static void patch_and_report(enum sample_kind kind, struct bytes input)
{
    struct patch patches[MOST_PATCHES] = {0};
    size_t count = input.size < sizeof patches ? input.size / sizeof *patches : MOST_PATCHES;
    if (count)
        memcpy(patches, input.data, count * sizeof *patches);
    const struct sample *sample = sample_get(kind, patches[0].sample);
    for (size_t i = 0; i < count; i++)
        apply(sample, &patches[i], false);
    struct error error;
    struct target *target = target_open(sample->copy.path, &NO_FILES, &error);
    for (size_t i = 0; i < count && target && target->clr; i++)
        if (patches[i].kind == PATCH_LAYOUT)
            layout_set(&target->clr->layout, patches[i].offset % LAYOUT_KEY_COUNT, patches[i].value);
    if (target)
        report_on(target);
    target_close(target);
    for (size_t i = 0; i < count; i++)
        apply(sample, &patches[i], true);
}

void fuzz_report(struct bytes input)
{
    patch_and_report(SAMPLE_BUILT, input);
}

void fuzz_real_report(struct bytes input)
{
    patch_and_report(SAMPLE_REAL, input);
}
