/* The commands for hunting a corruption: what is wrong, what an address is, and who holds a value. */
#include "dump/value_search.h"
#include "report/report.h"
#include "sos/marks.h"
#include "sos/table.h"
#include "target/whatis.h"

enum {
    DEFAULT_HIT_LIMIT = 1000,
};

static bool analyze(struct sos *sos)
{
    struct report_options report = {0};
    const struct sos_option options[] = {{"v threads", .given = &report.all_threads}};
    struct error error;
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0))
        return false;
    struct analysis *analysis = sos_analysis(sos, &error);
    if (!analysis)
        return sos_fail(sos, "%s", error.message);
    if (sos->options.json) {
        sos_put_json(sos, "report", report_json(analysis));
        return true;
    }
    struct text text = {0};
    report_text(analysis, &report, &text);
    sos_literal(sos, text_string(&text));
    text_free(&text);
    return true;
}

static void print_identity(struct sos *sos, uint64_t address, bool with_start)
{
    struct arena arena = {0};
    struct identity identity = whatis(sos->target, address, &arena);
    sos_show(sos, "  ", "description", as_string(identity.description));
    sos_put(sos, "kind", as_string(identity_kind_name(identity.kind)));
    sos_put(sos, "start", as_pointer(identity.start));
    sos_put(sos, "size", identity.size ? as_number(identity.size) : as_unknown(NULL));
    if (identity.start != address &&
        (with_start || (identity.kind != IDENTITY_MEMORY && identity.kind != IDENTITY_STACK &&
                        identity.kind != IDENTITY_NATIVE_IMAGE && identity.kind != IDENTITY_ASSEMBLY_IMAGE)))
        sos_text(sos, ", at %016" PRIx64, identity.start);
    arena_free(&arena);
}

static bool what_is(struct sos *sos)
{
    if (!sos_parse(sos, NULL, 0, 1, SIZE_MAX))
        return false;
    sos_begin_list(sos, "addresses");
    vector_each (word, &sos->operands) {
        uint64_t address;
        if (!sos_address(sos, *word, &address))
            return false;
        sos_begin_object(sos, NULL);
        sos_show(sos, "", "address", as_pointer(address));
        print_identity(sos, address, true);
        const char *damage = damage_at(sos, address);
        sos_field(sos, "", "damaged", marked(shown_as(as_boolean(damage != NULL), ""), damage));
        sos_end(sos);
    }
    return true;
}

static void print_holding_registers(struct sos *sos, const struct value_search *search)
{
    const struct arch *arch = sos->target->dump->arch;
    sos_begin_list(sos, "registers");
    vector_each (thread, &sos->target->dump->threads) {
        for (unsigned i = 0; i < arch->register_count; i++) {
            uint64_t value = thread->registers.value[i];
            if (!register_known(&thread->registers, i) || value < search->first || value > search->last)
                continue;
            sos_begin_object(sos, NULL);
            sos_put(sos, "register", as_string(arch->register_names[i]));
            sos_text(sos, "%-16s", arch->register_names[i]);
            sos_show(sos, "  ", "value", as_pointer(value));
            sos_field(sos, "  register of thread 0x", "os_id", as_hex_id(thread->os_id, 0));
            sos_end(sos);
        }
    }
    sos_end(sos);
}

static void print_hit(struct sos *sos, const struct value_search *search, uint64_t address)
{
    uint64_t value = 0;
    dump_read(search->dump, address, &value, search->width);
    sos_begin_object(sos, NULL);
    sos_show(sos, "", "address", as_pointer(address));
    sos_show(sos, "  ", "value", as_pointer(value));
    print_identity(sos, address, false);
    sos_end_line(sos);
    sos_end(sos);
}

static bool findrefs(struct sos *sos)
{
    struct value_search search = {.dump = sos->target->dump};
    uint64_t size = 1, width = sizeof(uint64_t), limit = DEFAULT_HIT_LIMIT, count = 0;
    bool all = false;
    const struct sos_option options[] = {
        {"size", .hex = &size},    {"width", .number = &width}, {"unaligned", .given = &search.unaligned},
        {"max", .number = &limit}, {"all", .given = &all},
    };
    if (!sos_parse_address(sos, options, COUNT_OF(options), &search.first))
        return false;
    if (width > sizeof(uint64_t) || __builtin_popcountll(width) != 1)
        return sos_fail(sos, "the width is 1, 2, 4 or 8 bytes");
    if (!size || __builtin_add_overflow(search.first, size - 1, &search.last) || search.last >> 1 >> (8 * width - 1))
        return sos_fail(sos, "the values do not fit in %" PRIu64 " bytes", width);
    search.width = (unsigned)width;
    sos_line(sos, "Address           Value             What lies there");
    print_holding_registers(sos, &search);
    address_list hits = {0};
    sos_begin_list(sos, "hits");
    while (value_search_next(&search, &hits) && !sos_progress(sos, "searching", search.searched, search.total))
        vector_each (hit, &hits)
            if ((count++ < limit || all) && !sos_stopped(sos))
                print_hit(sos, &search, *hit);
    sos_end(sos);
    vector_free(&hits);
    if (sos_stopped(sos))
        return true;
    sos_show(sos, "Found ", "count", as_count(count));
    sos_show(sos, " in ", "bytes_searched", as_count(search.searched));
    sos_line(sos, " bytes of memory.");
    if (count > limit && !all)
        sos_warn(sos, "Only the first %" PRIu64 " are shown; -all shows the rest.", limit);
    return true;
}

static const struct sos_command COMMANDS[] = {
    {"analyze", NULL, analyze, "[-v]", "Run every check, and print rtdump's report.",
     "-v prints every frame of every thread.", true},
    {"whatis", "ln", what_is, "ADDRESS...", "Say what lies at any address.", NULL, true},
    {"findrefs", NULL, findrefs, "[-size SIZE] [-width N] [-unaligned] [-max N] [-all] VALUE",
     "Find who points here or holds this value, in memory and registers.",
     "-size       any value from VALUE up to VALUE+SIZE: pointers into a structure\n"
     "-width      compare 1, 2 or 4 bytes, and not 8\n"
     "-unaligned  at every byte, as for a piece of text\n"
     "-max, -all  explain so many hits, and not 1000",
     true},
};

const struct sos_group sos_diagnosis_commands = {"Diagnosis", COMMANDS, COUNT_OF(COMMANDS)};
