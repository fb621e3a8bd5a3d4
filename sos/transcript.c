#include "sos/transcript.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

struct transcript {
    FILE *file; /* or NULL */
    char *path;
};

static const char TRANSCRIPT_KEY;

static bool is_the_dump(const struct sos *sos, const char *path)
{
    struct stat file, dump;
    return stat(path, &file) == 0 && stat(sos->target->dump->path, &dump) == 0 && file.st_dev == dump.st_dev &&
           file.st_ino == dump.st_ino;
}

/* NULL after sos_fail(). */
static FILE *open_output(struct sos *sos, const char *path, const char *mode)
{
    if (!sos->options.may_write_files || is_the_dump(sos, path)) {
        sos_fail(sos, sos->options.may_write_files ? "%s is the dump itself" : "only rtdump sos can write %s", path);
        return NULL;
    }
    FILE *file = fopen(path, mode);
    if (!file)
        sos_fail(sos, "cannot write %s: %s", path, strerror(errno));
    return file;
}

static bool close_output(FILE *file)
{
    bool written = !ferror(file);
    return fclose(file) == 0 && written;
}

static bool write_output(void *file, const char *data, size_t size)
{
    fwrite(data, 1, size, file);
    return true;
}

bool print_to_file(struct sos *sos, const char *path, bool (*print)(struct sos *sos, const void *context),
                   const void *context)
{
    FILE *file = open_output(sos, path, "we");
    if (!file)
        return false;
    sos_output_flush(&sos->output);
    struct sos_sink sink = sos->output.sink;
    bool json = sos->output.json;
    sos->output.sink = (struct sos_sink){write_output, file};
    sos->output.json = false;
    bool printed = print(sos, context);
    sos_output_flush(&sos->output);
    sos->output.sink = sink;
    sos->output.json = json;
    if (!close_output(file))
        return sos_fail(sos, "cannot write %s: %s", path, strerror(errno));
    sos_field(sos, "Written to ", "file", as_string(path));
    return printed;
}

static bool close_transcript(struct transcript *transcript)
{
    bool written = !transcript->file || close_output(transcript->file);
    free(transcript->path);
    *transcript = (struct transcript){0};
    return written;
}

static void release_transcript(void *transcript)
{
    close_transcript(transcript);
    free(transcript);
}

static void transcript_write(struct sos *sos, const char *data, size_t size)
{
    const struct transcript *transcript = sos_kept(sos, &TRANSCRIPT_KEY);
    if (transcript && transcript->file && fwrite(data, 1, size, transcript->file))
        fflush(transcript->file);
}

void transcript_note(struct sos *sos, const char *prefix, const char *line)
{
    struct text text = {0};
    text_append(&text, prefix);
    text_append_escaped(&text, line);
    text_append(&text, "\n");
    transcript_write(sos, text.data, text.length);
    text_free(&text);
}

static bool write_both(void *context, const char *data, size_t size)
{
    struct transcript_tee *tee = context;
    transcript_write(tee->sos, data, size);
    return tee->sink.write(tee->sink.context, data, size);
}

struct sos_sink transcript_begin(struct transcript_tee *tee, const char *line)
{
    transcript_note(tee->sos, "> ", line);
    return (struct sos_sink){write_both, tee};
}

static bool print_state(struct sos *sos, const struct transcript *transcript)
{
    bool is_open = transcript && transcript->file;
    sos_field(sos, is_open ? "Console is logging to " : "Console logging is disabled", "file",
              as_string(is_open ? transcript->path : NULL));
    return true;
}

bool sos_logopen(struct sos *sos)
{
    struct transcript *transcript = sos_kept(sos, &TRANSCRIPT_KEY);
    if (!sos_parse(sos, NULL, 0, 0, 1))
        return false;
    if (!sos->operands.count)
        return print_state(sos, transcript);
    FILE *file = open_output(sos, sos->operands.items[0], "ae");
    if (!file)
        return false;
    if (!transcript)
        sos_keep(sos, &TRANSCRIPT_KEY, transcript = allocate(1, sizeof *transcript), release_transcript);
    close_transcript(transcript);
    *transcript = (struct transcript){file, strdup(sos->operands.items[0])};
    return print_state(sos, transcript);
}

bool sos_logclose(struct sos *sos)
{
    struct transcript *transcript = sos_kept(sos, &TRANSCRIPT_KEY);
    if (!sos_parse(sos, NULL, 0, 0, 0))
        return false;
    if (transcript && !close_transcript(transcript))
        return sos_fail(sos, "part of the log could not be written");
    return print_state(sos, transcript);
}
