#include "aot/classes.h"

const struct aot_class *aot_class_of_handle(struct program *program, uint64_t handle)
{
    uint64_t index = (handle - CLASS_HANDLE_BIT) / 8;
    return handle % 8 == 0 && index < program->classes->all.count ? program->classes->all.items[index] : NULL;
}

struct aot_class *aot_class_add(struct program *program, const char *key, const struct aot_member *members,
                                size_t count)
{
    struct arena *arena = &program->clr->arena;
    struct aot_class *class = arena_new(arena, struct aot_class);
    *class = (struct aot_class){
        .key = key,
        .name = key,
        .handle = CLASS_HANDLE_BIT + 8 * program->classes->all.count,
        .items = arena_copy(arena, members, count, sizeof *members),
        .count = count,
    };
    vector_push(&program->classes->all, class);
    return class;
}

static enum element_type element_of_kind(const char *kind)
{
    static const char *const KINDS[] = {
        [ELEMENT_BOOLEAN] = "bool", [ELEMENT_CHAR] = "char",      [ELEMENT_I1] = "i1", [ELEMENT_U1] = "u1",
        [ELEMENT_I2] = "i2",        [ELEMENT_U2] = "u2",          [ELEMENT_I4] = "i4", [ELEMENT_U4] = "u4",
        [ELEMENT_I8] = "i8",        [ELEMENT_U8] = "u8",          [ELEMENT_R4] = "r4", [ELEMENT_R8] = "r8",
        [ELEMENT_CLASS] = "ref",    [ELEMENT_NATIVE_INT] = "ptr",
    };
    for (unsigned element = 0; element < COUNT_OF(KINDS); element++)
        if (KINDS[element] && strcmp(KINDS[element], kind) == 0)
            return (enum element_type)element;
    return ELEMENT_VALUE_TYPE;
}

/* Splits `text` in place. */
static struct aot_member parse_member(char *text)
{
    struct aot_member member = {.is_alias = *text == '='};
    text += member.is_alias;
    member.name = strsep(&text, ":");
    const char *kind = strsep(&text, ":");
    if (ends_with(kind, "static"))
        return (struct aot_member){member.name, text, ELEMENT_CLASS,
                                   .place = starts_with(kind, "thread") ? MEMBER_OF_THREAD : MEMBER_FOUND_BY_TYPE};
    member.element = element_of_kind(kind);
    member.type_name = member.element == ELEMENT_VALUE_TYPE ? kind : NULL;
    member.offset = strtoull(text, NULL, 10);
    return member;
}

const struct aot_class *aot_framework_class(struct program *program, const char *name)
{
    struct aot_class *class = map_get(&program->classes->framework, hash_of_name(name));
    const struct aot_known_class *known = class ? NULL : aot_known_class(program->release, name);
    if (!known)
        return class;
    VECTOR(struct aot_member) members = {0};
    for (char *rest = arena_string(&program->clr->arena, known->fields); rest && *rest;)
        vector_push(&members, parse_member(strsep(&rest, " ")));
    class = aot_class_add(program, known->name, members.items, members.count);
    class->size = known->size;
    class->is_struct = known->is_struct;
    map_put(&program->classes->framework, hash_of_name(name), class);
    vector_free(&members);
    return class;
}

void aot_classes_free(struct program *program)
{
    vector_free(&program->classes->all);
    map_free(&program->classes->framework);
    map_free(&program->classes->in_symbols);
}
