#include "clr/members.h"

static int compare_offsets(const void *left, const void *right)
{
    const struct structure_member *one = left, *other = right;
    if (one->offset == other->offset)
        return strcmp(one->name, other->name);
    return (int64_t)one->offset < (int64_t)other->offset ? -1 : 1;
}

member_list clr_structure_members(const struct clr *clr, const char *structure)
{
    member_list members = {0};
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        const struct layout_key_info *info = &layout_keys[key];
        if (info->kind == KEY_MEMBER && clr_has(clr, key) && strcmp(info->subject, structure) == 0)
            vector_push(&members, (struct structure_member){info->name + strlen(structure) + 1,
                                                            clr_value_or_zero(clr, key), info->size});
    }
    vector_sort(&members, compare_offsets);
    return members;
}
