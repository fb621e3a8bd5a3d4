#include "layout/from_dump.h"

#include <inttypes.h>

#include "layout/own_layout.h"
#include "layout/select.h"

static bool calibrate_image(struct process *process, struct image *image, struct layout *layout)
{
    dac_tables tables = dac_tables_find(process, image);
    layout_of_dump_alone(process, &tables, layout);
    dac_tables_free(&tables);
    return layout->has[global_s_pThreadStore];
}

bool layout_from_dump(struct process *process, struct text *file, struct error *error)
{
    struct layout layout;
    bool found = false;
    vector_each (image, &process->images)
        found = found || (image_may_be_runtime(process, *image) && calibrate_image(process, *image, &layout));
    if (!found)
        return fail(error, "no thread store of a .NET runtime was found in the dump");
    text_append(file, "# What the dump alone proves. For the rest, inherit the nearest release after the next line.\n"
                      "format 1\n");
    if (layout.major)
        text_format(file, "runtime %u\n", layout.major);
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        if (layout.has[key])
            text_format(file, "%s %" PRId64 "\n", layout_keys[key].name, (int64_t)layout.value[key]);
    return true;
}
