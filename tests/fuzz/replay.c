/* Usage: replay-fuzz FILE... Runs each input through the target that its folder is named after, without libFuzzer. */
#include <libgen.h>
#include <stdio.h>

#include "base/file.h"
#include "targets.h"

static bool replay(const char *path)
{
    char *folder = strdup(path);
    const struct fuzz_target *target = fuzz_target_named(path_name(dirname(folder)));
    free(folder);
    struct bytes file;
    if (!target || !file_map(path, &file, NULL))
        return false;
    /* On the heap, where a sanitizer sees a read past the end. */
    uint8_t *copy = allocate(file.size, 1);
    if (file.size)
        memcpy(copy, file.data, file.size);
    target->run((struct bytes){copy, file.size});
    free(copy);
    file_unmap(&file);
    return true;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        fprintf(stderr, "%s\n", argv[i]);
        if (!replay(argv[i]))
            return 2;
    }
    return argc > 1 ? 0 : 2;
}
