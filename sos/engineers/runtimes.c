/* runtimes. */
#include "sos/engineers/engineers.h"
#include "sos/marks.h"

bool sos_runtimes(struct sos *sos)
{
    if (!sos_parse(sos, NULL, 0, 0, 0))
        return false;
    size_t count = 0;
    sos_begin_list(sos, "runtimes");
    vector_each (entry, &sos->target->process->images) {
        const struct image *image = *entry;
        bool is_read = image == sos->target->runtime_image;
        if (!is_read && !strstr(image->name, "coreclr."))
            continue;
        const char *version = is_read && sos->clr ? clr_version(sos->clr) : runtime_image_version(image, &sos->arena);
        sos_begin_object(sos, NULL);
        sos_show(sos, "", "current", shown_as(as_boolean(is_read), is_read ? "*" : " "));
        sos_show(sos, "#", "index", as_number(count++));
        sos_show(sos, " .NET runtime ", "version", as_name(version));
        sos_show(sos, " at ", "base", as_upper_pointer(image->start));
        sos_show(sos, " size ", "size", upper_case(as_hex_id(image->end - image->start, 8)));
        sos_field(sos, " index ", "identity", as_name(image->identity));
        sos_field(sos, "    Runtime module path: ", "path", as_name(image->path));
        sos_end(sos);
    }
    if (!count)
        sos_line(sos, "The dump holds no .NET runtime.");
    return true;
}
