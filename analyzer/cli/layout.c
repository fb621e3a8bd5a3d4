#include <stdio.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "layout/from_dump.h"
#include "layout/from_library.h"

static bool calibrate_on(const char *path, struct text *file, struct error *error)
{
    struct dump *dump = dump_open(path, error);
    if (!dump)
        return false;
    struct process *process = process_open(dump, &(struct file_options){0});
    bool written = layout_from_dump(process, file, error);
    process_close(process);
    dump_close(dump);
    return written;
}

int layout_command(int argc, char **argv)
{
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        return print_command_help(argv[0]);
    if (argc != 2)
        return complain("usage: rtdump layout LIBRARY|DUMP");
    struct bytes library = {0};
    struct text file = {0};
    struct error error;
    bool written = file_map(argv[1], &library, &error) &&
                   (starts_like_dump(library) ? calibrate_on(argv[1], &file, &error)
                                              : layout_from_library(library, &file, &error));
    if (written)
        fputs(text_string(&file), stdout);
    text_free(&file);
    file_unmap(&library);
    return written ? finish_output(EXIT_NO_ERROR_FOUND) : complain("%s: %s", argv[1], error.message);
}
