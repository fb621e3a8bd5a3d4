#include "layout/symbol_layout.h"

#include <stdio.h>

#include "image/symbols.h"

enum {
    VTABLE_HEADER_SIZE = 16, /* an object points past the offset to top and the type info */
};

void global_symbol(enum layout_key global, char symbol[static SYMBOL_NAME_SIZE])
{
    const char *name = layout_keys[global].subject, *colons = strstr(name, "::");
    if (colons)
        snprintf(symbol, SYMBOL_NAME_SIZE, "_ZN%d%.*s%zu%sE", (int)(colons - name), (int)(colons - name), name,
                 strlen(colons + 2), colons + 2);
    else
        snprintf(symbol, SYMBOL_NAME_SIZE, "%s", name);
}

static uint64_t address_of(struct process *process, struct image *image, enum layout_key key)
{
    char symbol[SYMBOL_NAME_SIZE];
    const struct layout_key_info *info = &layout_keys[key];
    if (info->kind == KEY_GLOBAL)
        global_symbol(key, symbol);
    else if (info->kind == KEY_FRAME)
        snprintf(symbol, sizeof symbol, "_ZTV%zu%s", strlen(info->subject), info->subject);
    else
        return 0;
    uint64_t address = image_symbol_address(process, image, symbol);
    return address && info->kind == KEY_FRAME ? address + VTABLE_HEADER_SIZE : address;
}

bool layout_from_symbols(struct process *process, struct image *image, struct layout *found)
{
    if (!address_of(process, image, global_s_pThreadStore))
        return false;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        uint64_t address = address_of(process, image, key);
        if (address)
            layout_set(found, key, address);
    }
    return true;
}
