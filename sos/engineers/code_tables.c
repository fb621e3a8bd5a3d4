/* gcinfo and ehinfo. */
#include "clr/code/code_tables.h"
#include "clr/code/code_extent.h"
#include "clr/code/code_versions.h"
#include "clr/types/names.h"
#include "sos/engineers/engineers.h"
#include "sos/marks.h"
#include "target/frame_slots.h"

/* NULL after sos_fail(). */
static const struct code *parse_code(struct sos *sos)
{
    uint64_t address;
    struct method method;
    if (!sos_parse_address(sos, NULL, 0, &address))
        return NULL;
    bool is_method = method_is_valid(sos->clr, address) && method_read(sos->clr, address, &method);
    const struct code *code =
        clr_method_code_at(sos->clr, is_method ? method_current_code(sos->clr, &method) : address);
    if (!code && is_method)
        sos_fail(sos, "the method has no code yet");
    else if (!code)
        fail_as_not(sos, address, "a MethodDesc, or in the code of a known managed method");
    return code;
}

static void print_frame_slot(struct sos *sos, const char *label, const char *key, const char *base, int64_t offset)
{
    const char *name = base ? gc_slot_name(base, &(struct gc_slot){.offset = offset}, &sos->arena) : NULL;
    sos_field(sos, label, key, name ? as_string(name) : as_unknown("<none>"));
}

static void print_header(struct sos *sos, const struct gc_info *info)
{
    static const char *const CONTEXTS[] = {NULL, "MethodTable", "MethodDesc", "this"};
    const struct arch *arch = sos->target->dump->arch;
    sos_field(sos, "Version: ", "version", as_number(info->version));
    sos_field(sos, "Prolog size: ", "prolog_size", as_number(info->prolog_size));
    print_frame_slot(sos, "GS cookie: ", "cookie", info->has_cookie ? "caller.sp" : NULL, info->cookie_offset);
    if (info->has_cookie)
        sos_line(sos, "GS cookie valid range: [%x;%x)", info->cookie_kept.start, info->cookie_kept.end);
    print_frame_slot(sos, "PSPSym: ", "psp", info->has_psp ? info->psp_base : NULL, info->psp_offset);
    print_frame_slot(sos, "Generics inst context: ", "generic_context", info->context ? info->context_base : NULL,
                     info->context_offset);
    if (info->context)
        sos_field(sos, "Generics inst context holds: ", "generic_context_kind", as_string(CONTEXTS[info->context]));
    sos_field(sos, "Varargs: ", "varargs", as_number(info->varargs));
    sos_field(sos, "Frame pointer: ", "frame_pointer",
              info->has_frame_register ? as_string(arch->register_names[info->frame_register]) : as_unknown("<none>"));
    sos_field(sos, "Wants Report Only Leaf: ", "reports_only_leaf", as_number(info->reports_only_leaf));
    sos_field(sos, "Size of parameter area: ", "parameter_area", as_hex_id(info->outgoing_size, 0));
    sos_field(sos, "Code size: ", "code_size", as_hex_id(info->code_size, 0));
}

static void print_slot(struct sos *sos, const struct gc_info *info, size_t index, char sign)
{
    const struct gc_slot *slot = &info->slots.items[index];
    struct arena arena = {0};
    const char *name = gc_slot_name(gc_slot_base_name(sos->target->dump->arch, info, slot), slot, &arena);
    sos_show(sos, " ", NULL,
             as_string(arena_format(&arena, "%c%s%s%s", sign, name, slot->pinned ? "(pinned)" : "",
                                    slot->interior ? "(interior)" : "")));
    arena_free(&arena);
}

static void begin_event(struct sos *sos, uint32_t offset, const char *kind, const char *words)
{
    sos_begin_object(sos, NULL);
    sos_show(sos, "", "offset", as_hex_id(offset, 8));
    sos_put(sos, "kind", as_string(kind));
    sos_text(sos, "%s", words);
}

/* Prints the slots that differ, and brings `before` up to date. */
static void print_changes(struct sos *sos, const struct gc_info *info, bool *before, const bool *now)
{
    sos_begin_list(sos, "slots");
    for (size_t i = 0; i < info->tracked_count; i++)
        if (before[i] != now[i])
            print_slot(sos, info, i, now[i] ? '+' : '-');
    memcpy(before, now, info->tracked_count);
    sos_end(sos);
    sos_end(sos);
    sos_end_line(sos);
}

static bool print_range(struct sos *sos, const struct gc_info *info, struct code_offsets range, bool *before, bool *now)
{
    memset(before, 0, info->tracked_count);
    for (uint32_t offset = range.start; offset < range.end && !sos_stopped(sos); offset++) {
        if (!gc_info_live_in_range(info, offset, now))
            return false;
        bool first = offset == range.start;
        if (!first && memcmp(before, now, info->tracked_count) == 0)
            continue;
        begin_event(sos, offset, first ? "start" : "change", first ? " interruptible" : "");
        print_changes(sos, info, before, now);
    }
    memset(now, 0, info->tracked_count);
    begin_event(sos, range.end, "end", " not interruptible");
    print_changes(sos, info, before, now);
    return true;
}

static bool print_liveness(struct sos *sos, const struct gc_info *info)
{
    bool *before = arena_allocate(&sos->arena, 2 * info->tracked_count + 1, sizeof *before);
    bool *now = before + info->tracked_count;
    sos_begin_list(sos, "events");
    for (size_t i = 0; i < info->safe_points.count && !sos_stopped(sos); i++) {
        if (!gc_info_live_at_safe_point(info, info->safe_points.items[i], now))
            return false;
        memset(before, 0, info->tracked_count);
        begin_event(sos, info->safe_points.items[i], "safepoint", " is a safepoint:");
        print_changes(sos, info, before, now);
    }
    vector_each (range, &info->interruptible)
        if (!print_range(sos, info, *range, before, now))
            return false;
    return true;
}

bool sos_gcinfo(struct sos *sos)
{
    const struct code *code = parse_code(sos);
    struct gc_info info;
    if (!code)
        return false;
    bool read = code_gc_info(sos->clr, code, &info);
    if (read) {
        sos_field(sos, "entry point ", "entry_point", as_upper_pointer(code->method_start));
        sos_field(sos, "", "kind",
                  as_string(code->kind == CODE_JIT ? "Normal JIT generated code" : "preJIT generated code"));
        sos_field(sos, "GC info ", "address", as_upper_pointer(code_gc_info_address(sos->clr, code)));
        print_header(sos, &info);
        sos_literal(sos, info.slots.count > info.tracked_count ? "Untracked:" : "");
        sos_begin_list(sos, "untracked");
        for (size_t i = info.tracked_count; i < info.slots.count; i++)
            print_slot(sos, &info, i, '+');
        sos_end(sos);
        sos_literal(sos, info.slots.count > info.tracked_count ? "\n" : "");
        read = print_liveness(sos, &info);
    }
    gc_info_free(&info);
    return read || sos_fail(sos, "the method's GC info is damaged, or the dump lacks it");
}

static void print_extent(struct sos *sos, const char *label, const char *key, const struct code *code, uint32_t start,
                         uint32_t end)
{
    sos_begin_object(sos, key);
    sos_show(sos, label, "start", as_pointer(code->method_start + start));
    sos_show(sos, ", ", "end", as_pointer(code->method_start + end));
    sos_line(sos, "] [%x, %x]", start, end);
    sos_end(sos);
}

static void print_clause(struct sos *sos, const struct code *code, const struct exception_clause *clause)
{
    bool typed = !(clause->flags & (CLAUSE_FILTER | CLAUSE_FINALLY | CLAUSE_FAULT));
    sos_show(sos, " ", "kind",
             as_string(typed                            ? "TYPED"
                       : clause->flags & CLAUSE_FILTER  ? "FILTER"
                       : clause->flags & CLAUSE_FINALLY ? "FINALLY"
                                                        : "FAULT"));
    if (typed) {
        sos_show(sos, " catch(", "type", as_string(clause_type_name(sos->clr, code, clause, &sos->arena)));
        sos_text(sos, ")");
    }
    bool duplicate = clause->flags & CLAUSE_DUPLICATE;
    const char *remark = !duplicate ? "" : clause->try_start == clause->try_end ? " (cloned finally)" : " (duplicate)";
    sos_field(sos, "", "duplicate", shown_as(as_boolean(duplicate), remark));
    print_extent(sos, "Clause:  [", "clause", code, clause->try_start, clause->try_end);
    print_extent(sos, "Handler: [", "handler", code, clause->handler_start, clause->handler_end);
    if (clause->flags & CLAUSE_FILTER) {
        sos_show(sos, "Filter: [", "filter", as_pointer(code->method_start + clause->token_or_filter));
        sos_line(sos, "] [%x]", clause->token_or_filter);
    }
}

bool sos_ehinfo(struct sos *sos)
{
    const struct code *code = parse_code(sos);
    clause_list clauses = {0};
    if (!code)
        return false;
    bool read = code_clauses(sos->clr, code, &clauses);
    sos_field(sos, "MethodDesc:   ", "method", as_pointer(code->method));
    sos_field(sos, "Method Name:  ", "name", as_name(clr_method_name(sos->clr, code->method)));
    sos_field(sos, "CodeAddr:     ", "code", as_pointer(code->method_start));
    sos_begin_list(sos, "clauses");
    vector_each (clause, &clauses) {
        sos_end_line(sos);
        sos_begin_object(sos, NULL);
        sos_text(sos, "EHHandler %zu:", (size_t)(clause - clauses.items));
        print_clause(sos, code, clause);
        sos_end(sos);
    }
    if (read && !clauses.count)
        sos_line(sos, "The method has no exception clauses.");
    vector_free(&clauses);
    return read || sos_fail(sos, "the method's clauses are damaged, or the dump lacks them");
}
