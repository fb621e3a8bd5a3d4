#include "clr/clr.h"
#include "clr/types/method_table.h"
#include "clr/types/module.h"

static const char VERSION_CHARACTERS[] = "0123456789.-abcdefghijklmnopqrstuvwxyz";

static const char *copy_version(struct arena *arena, const char *start)
{
    int length = (int)strspn(start, VERSION_CHARACTERS);
    return length && length < 64 && *start >= '0' && *start <= '9' ? arena_format(arena, "%.*s", length, start) : NULL;
}

const char *runtime_image_version(const struct image *image, struct arena *arena)
{
    static const char FRAMEWORK[] = "/Microsoft.NETCore.App/";
    const char *folder = strstr(image->path, FRAMEWORK);
    return folder ? copy_version(arena, folder + strlen(FRAMEWORK)) : NULL;
}

/* Releases carry a build label that their folders and their users leave off. */
static const char *without_build_label(struct arena *arena, const char *version)
{
    const char *label = strstr(version, "-servicing") ? strstr(version, "-servicing") : strstr(version, "-rtm");
    return label ? arena_format(arena, "%.*s", (int)(label - version), version) : version;
}

static const char *core_library_version(struct clr *clr)
{
    struct method_table object;
    if (!method_table_read(clr, clr_global_or_zero(clr, global_g_pObjectClass), &object))
        return NULL;
    struct metadata *metadata = module_metadata(clr, method_table_module(clr, &object));
    struct text text = {0};
    const char *version = NULL;
    if (metadata && metadata_append_informational_version(metadata, &text))
        version = copy_version(&clr->arena, without_build_label(&clr->arena, text_string(&text)));
    text_free(&text);
    return version;
}

const char *clr_version(struct clr *clr)
{
    /* A folder can be renamed, and a self-contained application has none. */
    if (!clr->version)
        clr->version = core_library_version(clr);
    if (!clr->version)
        clr->version = runtime_image_version(clr->image, &clr->arena);
    if (!clr->version && clr->layout.major)
        clr->version = arena_format(&clr->arena, "%u", clr->layout.major);
    return clr->version;
}
