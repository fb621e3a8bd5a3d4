#include "base/folder.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"

bool make_parent_folders(const char *path, struct error *error)
{
    struct text folder = {0};
    bool made = true;
    for (const char *slash = path; made && *slash && (slash = strchr(slash + 1, '/'));) {
        text_truncate(&folder, 0);
        text_append_bytes(&folder, path, (size_t)(slash - path));
        if (mkdir(folder.data, S_IRWXU) != 0 && errno != EEXIST)
            made = fail(error, "cannot create %s: %s", folder.data, strerror(errno));
    }
    text_free(&folder);
    return made;
}
