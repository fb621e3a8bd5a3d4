/* MethodDescs and their precodes. */
#include "clr/code/code_extent.h"
#include "clr/code/code_versions.h"
#include "clr/code/method_slots.h"
#include "clr/code/precode.h"
#include "clr/code/source_line.h"
#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "sos/marks.h"
#include "sos/table.h"

static void print_versions(struct sos *sos, const struct method *method)
{
    code_versions versions = clr_code_versions(sos->clr, method);
    sos_line(sos, "Version History:");
    sos_line(sos, "  ILCodeVersion:      0000000000000000");
    sos_line(sos, "  ReJIT ID:           0");
    sos_field(sos, "  IL Addr:            ", "il_address", as_pointer(method_il_address(sos->clr, method)));
    sos_begin_list(sos, "versions");
    for (size_t i = 1; i <= versions.count; i++) {
        /* SOS lists the first compilation last. */
        const struct code_version *version = &versions.items[i % versions.count];
        sos_begin_object(sos, NULL);
        sos_show(sos, "     CodeAddr:           ", "code", as_pointer(version->code));
        sos_show(sos, "  (", "tier", as_string(version->tier));
        sos_text(sos, ")");
        if (version->rejit_id)
            sos_text(sos, " of ReJIT ID %" PRIu64, version->rejit_id);
        sos_end_line(sos);
        sos_field(sos, "     NativeCodeVersion:  ", "node", as_upper_pointer(version->node));
        sos_put(sos, "rejit_id", as_number(version->rejit_id));
        sos_put(sos, "active", as_boolean(version->active));
        sos_end(sos);
    }
    sos_end(sos);
    vector_free(&versions);
}

/* `code` is the compilation to show as current, or 0. */
static void print_method(struct sos *sos, const struct method *method, uint64_t code)
{
    struct clr *clr = sos->clr;
    struct method_table table;
    method_table_read(clr, chunk_owner(clr, method->chunk), &table);
    const struct module *module = clr_method_module(clr, method->address);
    bool has_token = method->kind != METHOD_DYNAMIC && method->kind != METHOD_ARRAY;
    sos_field(sos, "Method Name:          ", "name", as_name(clr_method_name(clr, method->address)));
    sos_field(sos, "Class:                ", "class", as_pointer(table.ee_class));
    sos_field(sos, "MethodTable:          ", "method_table",
              marked(as_pointer(table.address), chunk_damage(sos, method->chunk)));
    sos_field(sos, "mdToken:              ", "token",
              as_upper_pointer(make_token(TABLE_METHOD_DEF, has_token ? method->row : 0)));
    sos_field(sos, "Module:               ", "module", module ? as_pointer(module->address) : as_name(NULL));
    sos_field(sos, "IsJitted:             ", "has_code", shown_as(as_boolean(code != 0), code ? "yes" : "no"));
    sos_field(sos, "Current CodeAddr:     ", "code", code ? as_pointer(code) : as_unknown("ffffffffffffffff"));
    print_versions(sos, method);
}

static bool dumpmd(struct sos *sos)
{
    uint64_t address;
    struct method method;
    if (!sos_parse_address(sos, NULL, 0, &address))
        return false;
    if (!method_is_valid(sos->clr, address) || !method_read(sos->clr, address, &method))
        return fail_as_not(sos, address, "a MethodDesc");
    sos_put(sos, "method", as_pointer(address));
    print_method(sos, &method, method_current_code(sos->clr, &method));
    return true;
}

static bool ip2md(struct sos *sos)
{
    uint64_t address;
    struct method method;
    struct source_line place;
    if (!sos_parse_address(sos, NULL, 0, &address))
        return false;
    const struct code *code = clr_method_code_at(sos->clr, address);
    /* The return address of a method's last call lies just past it. */
    if (!code)
        code = clr_method_code_at(sos->clr, address - 1);
    if (!code || !method_read(sos->clr, code->method, &method))
        return fail_as_not(sos, address, "in the code of a known managed method");
    sos_field(sos, "MethodDesc:   ", "method", as_pointer(code->method));
    print_method(sos, &method, code->method_start);
    if (clr_source_line(sos->clr, code, address, &place)) {
        sos_show(sos, "Source file:  ", "file", as_string(place.file));
        sos_field(sos, " @ ", "line", as_number(place.line));
    }
    return true;
}

static bool dumpprecode(struct sos *sos)
{
    struct clr *clr = sos->clr;
    uint64_t address;
    struct method method;
    struct precode precode;
    if (!sos_parse_address(sos, NULL, 0, &address))
        return false;
    bool by_method = method_is_valid(clr, address) && method_read(clr, address, &method);
    if (!precode_read(clr, by_method ? method_precode(clr, &method) : address, &precode))
        return by_method ? sos_fail(sos, "the method has no precode, or the dump lacks it")
                         : fail_as_not(sos, address, "a precode or a MethodDesc");
    bool has_method = by_method || (method_is_valid(clr, precode.method) && method_read(clr, precode.method, &method));
    uint64_t code = has_method ? method_current_code(clr, &method) : 0;
    bool unprepared = precode_leads_to_prestub(clr, &precode);
    sos_field(sos, "Precode:      ", "address", as_pointer(precode.address));
    sos_field(sos, "Kind:         ", "kind", as_string(precode_kind_name(precode.kind)));
    sos_field(sos, "MethodDesc:   ", "method", marked(as_pointer(precode.method), damage_at(sos, precode.method_slot)));
    sos_field(sos, "  stored at:  ", "method_slot", as_pointer(precode.method_slot));
    sos_field(sos, "  which is:   ", "name", as_name(clr_method_name(clr, precode.method)));
    sos_field(sos, "Target:       ", "target", marked(as_pointer(precode.target), damage_at(sos, precode.target_slot)));
    sos_field(sos, "  stored at:  ", "target_slot", as_pointer(precode.target_slot));
    sos_field(sos, "  which is:   ", "target_description",
              as_string(unprepared ? "the way to the prestub" : sos_describe(sos, precode.target)));
    sos_field(sos, "Current code: ", "code", code ? as_pointer(code) : as_unknown("<none>"));
    if (unprepared && code)
        sos_warn(sos, "The method has code, yet its precode leads to the prestub. Tiering does this too.");
    return true;
}

static const struct sos_command COMMANDS[] = {
    {"dumpmd", NULL, dumpmd, "METHODDESC", "Show a MethodDesc, and each compilation of it.", NULL, false},
    {"ip2md", NULL, ip2md, "ADDRESS", "Show the method whose code holds an address.", NULL, false},
    {"dumpprecode", NULL, dumpprecode, "ENTRY|METHODDESC", "Show a precode: its method, and where it leads.", NULL,
     false},
};

const struct sos_group sos_method_commands = {"Types and code", COMMANDS, COUNT_OF(COMMANDS)};
