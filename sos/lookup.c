/* From a name or a token to the runtime's structures. */
#include "clr/code/code_versions.h"
#include "clr/types/loader.h"
#include "clr/types/names.h"
#include "sos/marks.h"
#include "sos/table.h"

struct lookup {
    struct sos *sos;
    struct module *module;
    struct metadata *metadata;
    bool headed; /* the module's heading has been printed */
    size_t matches;
};

static struct sos_value as_loaded(uint64_t address)
{
    return address ? as_pointer(address) : as_unknown("<not loaded yet>");
}

static struct sos_value token_name(struct lookup *lookup, uint32_t token)
{
    struct text name = {0};
    bool named = lookup->metadata && metadata_append_token_name(lookup->metadata, token, &name);
    if (named && token_table(token) == TABLE_METHOD_DEF)
        metadata_append_parameters(lookup->metadata, token_row(token), NULL, &name);
    const char *string = text_finish(&name, &lookup->sos->arena);
    return as_name(named ? string : NULL);
}

static void print_type(struct lookup *lookup, uint32_t token)
{
    struct sos *sos = lookup->sos;
    struct method_table table;
    uint64_t address = module_loaded_token(sos->clr, lookup->module, token);
    const char *name = clr_type_name(sos->clr, address);
    method_table_read(sos->clr, address, &table);
    sos_field(sos, "MethodTable: ", "method_table", as_loaded(address));
    sos_field(sos, "EEClass:     ", "class", as_loaded(table.ee_class));
    sos_field(sos, "Name:        ", "name", name ? as_string(name) : token_name(lookup, token));
}

static void print_method(struct lookup *lookup, uint32_t token)
{
    struct sos *sos = lookup->sos;
    struct method method;
    uint64_t address = module_loaded_token(sos->clr, lookup->module, token);
    bool loaded = method_read(sos->clr, address, &method);
    const char *name = clr_method_name(sos->clr, address);
    uint64_t code = loaded ? method_current_code(sos->clr, &method) : 0;
    sos_field(sos, "MethodDesc:  ", "method",
              marked(as_loaded(address), loaded ? chunk_damage(sos, method.chunk) : NULL));
    sos_field(sos, "Name:        ", "name", name ? as_string(name) : token_name(lookup, token));
    sos_field(sos, code ? "JITTED Code Address: " : "", "code",
              code ? as_pointer(code) : as_unknown("Not JITTED yet."));
}

static void print_field(struct lookup *lookup, uint32_t token)
{
    struct sos *sos = lookup->sos;
    uint32_t owner = lookup->metadata ? metadata_field_owner(lookup->metadata, token_row(token)) : 0;
    sos_field(sos, "Field name:  ", "field",
              as_name(lookup->metadata ? metadata_field_name(lookup->metadata, token_row(token)) : NULL));
    print_type(lookup, make_token(TABLE_TYPE_DEF, owner));
}

static void print_token(struct lookup *lookup, uint32_t token)
{
    struct sos *sos = lookup->sos;
    if (lookup->matches++)
        sos_line(sos, lookup->headed ? "-----------------------" : "--------------------------------------");
    if (!lookup->headed) {
        sos_line(sos, "Module:      %016" PRIx64, lookup->module->address);
        sos_line(sos, "Assembly:    %s", lookup->module->file_name ? lookup->module->file_name : "<unknown>");
    }
    lookup->headed = true;
    sos_begin_object(sos, NULL);
    sos_put(sos, "module", as_pointer(lookup->module->address));
    sos_put(sos, "assembly", as_string(lookup->module->file_name));
    sos_field(sos, "Token:       ", "token", as_pointer(token));
    if (token_table(token) == TABLE_METHOD_DEF)
        print_method(lookup, token);
    else if (token_table(token) == TABLE_FIELD)
        print_field(lookup, token);
    else
        print_type(lookup, token);
    sos_end(sos);
}

static void print_members(struct lookup *lookup, enum metadata_table table, struct row_range rows, const char *wanted)
{
    for (uint32_t row = rows.first; row < rows.end; row++) {
        const char *name = table == TABLE_FIELD ? metadata_field_name(lookup->metadata, row)
                                                : metadata_method_name(lookup->metadata, row);
        if (name && strcmp(name, wanted) == 0)
            print_token(lookup, make_token(table, row));
    }
}

/* A member's own name can hold dots, as .ctor and System.IDisposable.Dispose do, so each dot is tried. */
static void look_up_name(struct lookup *lookup, const char *wanted)
{
    if (!lookup->metadata)
        return;
    char *name = arena_string(&lookup->sos->arena, wanted);
    for (char *slash = name; (slash = strchr(slash, '/')) != NULL;)
        *slash = '+';
    uint32_t row = metadata_find_type(lookup->metadata, name);
    if (row)
        print_token(lookup, make_token(TABLE_TYPE_DEF, row));
    for (char *dot = name; !row && (dot = strchr(dot, '.')) != NULL; *dot++ = '.') {
        struct type_definition type;
        *dot = 0;
        if (metadata_type(lookup->metadata, metadata_find_type(lookup->metadata, name), &type)) {
            print_members(lookup, TABLE_METHOD_DEF, type.methods, dot + 1);
            print_members(lookup, TABLE_FIELD, type.fields, dot + 1);
        }
    }
}

static void look_up_token(struct lookup *lookup, uint32_t token)
{
    enum metadata_table table = token_table(token);
    bool exists = lookup->metadata ? token_row(token) <= metadata_row_count(lookup->metadata, table)
                                   : token_row(token) < module_token_rows(lookup->sos->clr, lookup->module, table);
    if (token_row(token) && exists)
        print_token(lookup, token);
}

/* By `name`, or by `token` when that is NULL. */
static bool look_up(struct sos *sos, const char *module_name, const char *name, uint32_t token)
{
    struct lookup lookup = {.sos = sos};
    size_t modules = 0, unreadable = 0;
    sos_begin_list(sos, "matches");
    vector_each (module, clr_modules(sos->clr)) {
        if (!module_has_name(*module, module_name) || sos_stopped(sos))
            continue;
        lookup = (struct lookup){sos, *module, module_metadata(sos->clr, *module), false, lookup.matches};
        modules++;
        unreadable += !lookup.metadata && (*module)->image;
        if (name)
            look_up_name(&lookup, name);
        else
            look_up_token(&lookup, token);
    }
    if (!modules)
        return sos_fail(sos, "no module is called %s; clrmodules lists them", module_name);
    if (lookup.matches)
        return true;
    if (unreadable)
        return sos_fail(sos, "no match, but %zu of %zu modules lack their metadata; see --search", unreadable, modules);
    return sos_fail(sos, "no such %s in %s", name ? "name" : "token",
                    strcmp(module_name, "*") != 0 ? module_name : "any module");
}

static bool name2ee(struct sos *sos)
{
    if (!sos_parse(sos, NULL, 0, 1, 2))
        return false;
    if (sos->operands.count == 2)
        return look_up(sos, sos->operands.items[0], sos->operands.items[1], 0);
    char *name = arena_string(&sos->arena, sos->operands.items[0]), *module = strsep(&name, "!");
    return name ? look_up(sos, module, name, 0) : look_up(sos, "*", module, 0);
}

static bool token2ee(struct sos *sos)
{
    uint64_t token;
    if (!sos_parse(sos, NULL, 0, 2, 2) || !sos_address(sos, sos->operands.items[1], &token))
        return false;
    enum metadata_table table = token_table((uint32_t)token);
    if (token > UINT32_MAX ||
        (table != TABLE_TYPE_DEF && table != TABLE_TYPE_REF && table != TABLE_METHOD_DEF && table != TABLE_FIELD))
        return sos_fail(sos, "%" PRIx64 " is not the token of a TypeDef, TypeRef, MethodDef or Field", token);
    return look_up(sos, sos->operands.items[0], NULL, (uint32_t)token);
}

static const struct sos_command COMMANDS[] = {
    {"name2ee", NULL, name2ee, "[MODULE!]NAME", "Find a type, method or field by its full name.",
     "MODULE is a file's or an assembly's name, or * for all, and may be a word of its own.\n"
     "Spell nested and generic types as metadata does: Outer+Inner, List`1.",
     false},
    {"token2ee", NULL, token2ee, "MODULE TOKEN", "Find a type, method or field by its metadata token.", NULL, false},
};

const struct sos_group sos_lookup_commands = {"Types and code", COMMANDS, COUNT_OF(COMMANDS)};
