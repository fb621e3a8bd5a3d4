#include <stdio.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "layout/from_library.h"

int layout_command(int argc, char **argv)
{
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        return print_command_help(argv[0]);
    if (argc != 2)
        return complain("usage: rtdump layout LIBRARY");
    struct bytes library = {0};
    struct text file = {0};
    struct error error;
    bool written = file_map(argv[1], &library, &error) && layout_from_library(library, &file, &error);
    if (written)
        fputs(text_string(&file), stdout);
    text_free(&file);
    file_unmap(&library);
    return written ? finish_output(EXIT_NO_ERROR_FOUND) : complain("%s: %s", argv[1], error.message);
}
