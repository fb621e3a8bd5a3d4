/* dumpil. */
#include "clr/code/code_tables.h"
#include "clr/code/code_versions.h"
#include "clr/types/names.h"
#include "sos/engineers/engineers.h"
#include "sos/marks.h"

enum {
    DEEPEST_INDENT = 32,
};

struct listing {
    struct sos *sos;
    struct metadata *metadata;
    struct il_body body;
    int depth;
};

static void open_block(struct listing *listing, const char *keyword)
{
    int indent = 2 * (listing->depth < DEEPEST_INDENT ? listing->depth : DEEPEST_INDENT);
    sos_line(listing->sos, "%*s%s", indent, "", keyword);
    sos_line(listing->sos, "%*s{", indent, "");
    listing->depth++;
}

static int indent_of(const struct listing *listing)
{
    return 2 * (listing->depth < 0 ? 0 : listing->depth < DEEPEST_INDENT ? listing->depth : DEEPEST_INDENT);
}

static void close_block(struct listing *listing, const char *keyword)
{
    listing->depth--;
    sos_line(listing->sos, "%*s} // end %s", indent_of(listing), "", keyword);
}

static const char *handler_keyword(const struct exception_clause *clause)
{
    return clause->flags & CLAUSE_FINALLY ? ".finally" : clause->flags & CLAUSE_FAULT ? ".fault" : ".catch";
}

/* The clauses of one try block follow each other. */
static bool has_own_try(const clause_list *clauses, const struct exception_clause *clause)
{
    return clause == clauses->items || clause[-1].try_start != clause->try_start ||
           clause[-1].try_end != clause->try_end;
}

static void print_blocks(struct listing *listing, size_t offset)
{
    const clause_list *clauses = &listing->body.clauses;
    vector_each (clause, clauses) {
        if (clause->try_end == offset && has_own_try(clauses, clause))
            close_block(listing, ".try");
        if (clause->flags & CLAUSE_FILTER && clause->handler_start == offset)
            close_block(listing, ".filter");
        if (clause->handler_end == offset)
            close_block(listing, handler_keyword(clause));
    }
    for (size_t i = clauses->count; i-- > 0;) {
        const struct exception_clause *clause = &clauses->items[i];
        if (clause->try_start == offset && has_own_try(clauses, clause))
            open_block(listing, ".try");
        if (clause->flags & CLAUSE_FILTER && clause->token_or_filter == offset)
            open_block(listing, ".filter");
        if (clause->handler_start == offset)
            open_block(listing, handler_keyword(clause));
    }
}

static void append_operand(struct metadata *metadata, const struct il_instruction *instruction, struct text *text)
{
    uint32_t token = (uint32_t)instruction->integer;
    switch (instruction->operand) {
    case IL_NONE:
        break;
    case IL_FLOAT32:
    case IL_FLOAT64:
        text_format(text, "%.*g", instruction->operand == IL_FLOAT32 ? 9 : 17, instruction->real);
        break;
    case IL_SHORT_BRANCH:
    case IL_BRANCH:
        text_format(text, "IL_%04x", token);
        break;
    case IL_SWITCH:
        text_append(text, "(");
        for (size_t i = 0; i < instruction->cases.size / sizeof token; i++)
            text_format(text, "%sIL_%04x", i ? ", " : "", il_case_target(instruction, i));
        text_append(text, ")");
        break;
    case IL_STRING:
        text_append(text, "\"");
        text_append_utf16(text, metadata_user_string(metadata, token));
        text_append(text, "\"");
        break;
    case IL_TOKEN:
        if (!metadata_append_token_name(metadata, token, text))
            text_format(text, "0x%08x", token);
        break;
    default:
        text_format(text, "%" PRId64, instruction->integer);
    }
}

static bool print_instructions(struct listing *listing)
{
    struct sos *sos = listing->sos;
    struct il_instruction instruction;
    size_t offset = 0;
    sos_begin_list(sos, "instructions");
    for (; offset < listing->body.code.size && !sos_stopped(sos); offset = instruction.end) {
        if (!il_decode(listing->body.code, offset, &instruction))
            return sos_fail(sos, "IL_%04zx is no instruction", offset);
        struct text operand = {0};
        append_operand(listing->metadata, &instruction, &operand);
        print_blocks(listing, offset);
        sos_begin_object(sos, NULL);
        sos_text(sos, "%*s", indent_of(listing), "");
        sos_show(sos, "IL_", "offset", as_hex_id(offset, 4));
        sos_show(sos, ": ", "opcode", as_string(instruction.name));
        sos_field(sos, operand.length ? " " : "", "operand", as_string(operand.data));
        sos_end(sos);
        text_free(&operand);
    }
    print_blocks(listing, offset);
    return true;
}

bool sos_dumpil(struct sos *sos)
{
    uint64_t address;
    struct method method;
    if (!sos_parse_address(sos, NULL, 0, &address))
        return false;
    if (!method_is_valid(sos->clr, address) || !method_read(sos->clr, address, &method))
        return fail_as_not(sos, address, "a MethodDesc");
    struct listing listing = {sos, module_metadata(sos->clr, clr_method_module(sos->clr, address)), {{0}, {0}}, 0};
    bool done = il_body_read(method_il(sos->clr, address), &listing.body) ||
                sos_fail(sos, "the method has no IL in its assembly, or neither the dump nor a file holds it");
    if (done) {
        sos_field(sos, "ilAddr = ", "address", as_upper_pointer(method_il_address(sos->clr, &method)));
        done = print_instructions(&listing);
    }
    vector_free(&listing.body.clauses);
    return done;
}
