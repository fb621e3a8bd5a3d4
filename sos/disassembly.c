/* clru. It adds the names of what instructions refer to. */
#include "arch/spelling.h"
#include "base/budgets.h"
#include "clr/code/code_extent.h"
#include "clr/code/code_versions.h"
#include "clr/code/method_slots.h"
#include "clr/code/source_line.h"
#include "clr/types/names.h"
#include "image/symbols.h"
#include "sos/marks.h"
#include "sos/stacks.h"
#include "sos/table.h"
#include "target/whatis.h"

enum {
    BYTES_WITHOUT_FUNCTION = 128,
    INSTRUCTIONS_BEFORE = 8,
    INSTRUCTIONS_AFTER = 4,
};

struct listing {
    struct sos *sos;
    struct speller *speller;
    const struct code *code; /* NULL for native code */
    uint64_t start, end, marked;
    bool no_lines;
    struct source_line place;
};

static bool open_speller(struct listing *listing)
{
    struct error error;
    listing->speller = speller_open(listing->sos->target->dump->arch, &error);
    return listing->speller || sos_fail(listing->sos, "%s", error.message);
}

/* A name for the address, or NULL when nothing more is known than that it is mapped. */
static const char *name_of(struct sos *sos, uint64_t address)
{
    uint64_t method = sos->clr ? clr_method_entered_at(sos->clr, address) : 0;
    const char *name = method ? clr_method_name(sos->clr, method) : NULL;
    if (name)
        return name;
    struct identity identity = whatis(sos->target, address, &sos->arena);
    return identity.kind == IDENTITY_NONE || identity.kind == IDENTITY_MEMORY ? NULL : identity.description;
}

static const char *name_through(struct sos *sos, uint64_t slot)
{
    uint64_t value, method = sos->clr ? clr_method_called_through(sos->clr, slot) : 0;
    if (method)
        return clr_method_name(sos->clr, method);
    return process_read_u64(sos->target->process, slot, &value) ? name_of(sos, value) : NULL;
}

/* What the instruction calls, or else what it refers to. */
static const char *operand_name(struct listing *listing, uint64_t start, const struct spelled_instruction *spelled,
                                struct bytes bytes)
{
    struct sos *sos = listing->sos;
    struct instruction decoded;
    if (decode_instruction(sos->target->dump->arch, bytes, start, &decoded) && decoded.flow != FLOW_NEXT) {
        if (decoded.slot)
            return name_through(sos, decoded.slot);
        bool leaves = decoded.target &&
                      (decoded.flow == FLOW_CALL || decoded.target < listing->start || decoded.target >= listing->end);
        return leaves ? name_of(sos, decoded.target) : NULL;
    }
    const char *relative = strstr(spelled->operands, "[rip "), *number = strstr(spelled->operands, "0x");
    if (relative) {
        uint64_t distance = strtoull(relative + strlen("[rip + "), NULL, 0), next = start + spelled->size;
        uint64_t address = relative[strlen("[rip ")] == '-' ? next - distance : next + distance;
        const char *held = strcmp(spelled->mnemonic, "mov") == 0 ? name_through(sos, address) : NULL;
        return held ? held : name_of(sos, address);
    }
    uint64_t value = number ? strtoull(number, NULL, 16) : 0;
    return value > UINT32_MAX ? name_of(sos, value) : NULL;
}

static void print_source_line(struct listing *listing, uint64_t address)
{
    struct sos *sos = listing->sos;
    struct source_line place = {0};
    struct image *image = listing->code ? NULL : process_image_at(sos->target->process, address);
    bool known = !listing->no_lines && (listing->code ? clr_source_line(sos->clr, listing->code, address, &place)
                                                      : image && image_source_line(sos->target->process, image, address,
                                                                                   &place.file, &place.line));
    sos_put(sos, "file", as_string(known ? place.file : NULL));
    sos_put(sos, "line", known ? as_number(place.line) : as_unknown(NULL));
    if (known && (!listing->place.file || place.line != listing->place.line)) {
        sos_end_line(sos);
        sos_line(sos, "%s @ %u:", place.file, place.line);
        listing->place = place;
    }
}

/* Gives its size, or 0 when the code is absent. */
static size_t print_instruction(struct listing *listing, uint64_t address)
{
    struct sos *sos = listing->sos;
    uint8_t buffer[MAX_INSTRUCTION_SIZE];
    struct bytes bytes = read_code(sos->target->process, sos->clr, address, buffer, sizeof buffer);
    struct spelled_instruction instruction, *spelled = &instruction;
    if (!bytes.size)
        return 0;
    bool valid = spell_instruction(listing->speller, bytes, address, spelled);
    size_t size = valid ? spelled->size : sos->target->dump->arch->shortest_instruction;
    struct instruction decoded;
    /* Our decoder knows the sizes of instructions that are newer than capstone. */
    if (!valid && decode_instruction(sos->target->dump->arch, bytes, address, &decoded))
        size = decoded.size;
    struct text hex = {0};
    for (size_t i = 0; i < size; i++)
        text_format(&hex, "%02x", bytes_u8(bytes, i));
    const char *name = valid ? operand_name(listing, address, spelled, bytes) : NULL;
    sos_begin_object(sos, NULL);
    print_source_line(listing, address);
    sos_show(sos, listing->marked - address < size ? ">>> " : "", "address", as_pointer(address));
    sos_put(sos, "bytes", as_string(text_string(&hex)));
    sos_put(sos, "mnemonic", as_string(valid ? spelled->mnemonic : NULL));
    sos_text(sos, " %-20s %-*s", text_string(&hex), valid && *spelled->operands ? 7 : 0,
             valid ? spelled->mnemonic : "???");
    sos_show(sos, valid && *spelled->operands ? " " : "", "operands", as_string(valid ? spelled->operands : NULL));
    sos_show(sos, name ? " (" : "", "refers_to", as_string(name));
    sos_line(sos, "%s", name ? ")" : "");
    sos_end(sos);
    text_free(&hex);
    return size;
}

static void begin_managed(struct listing *listing)
{
    struct sos *sos = listing->sos;
    listing->start = listing->code->method_start;
    listing->end = code_method_end(sos->clr, listing->code);
    sos_field(sos, "", "kind",
              as_string(listing->code->kind == CODE_JIT ? "Normal JIT generated code" : "preJIT generated code"));
    sos_field(sos, "", "name", as_name(clr_method_name(sos->clr, listing->code->method)));
}

static void begin_native(struct listing *listing, uint64_t address)
{
    struct sos *sos = listing->sos;
    struct image *image = process_image_at(sos->target->process, address);
    struct symbol symbol;
    bool named = image && image_symbol_at(sos->target->process, image, address, &symbol) &&
                 address - symbol.address < symbol.size && symbol.size < MAX_METHOD_SIZE;
    listing->start = named ? symbol.address : address;
    listing->end = listing->start + (named ? symbol.size : BYTES_WITHOUT_FUNCTION);
    sos_field(sos, "", "kind", as_string("Unmanaged code"));
    sos_field(sos, "", "name", as_string(sos_describe(sos, listing->start)));
}

/* Instructions can be told apart only from a known start, so this decodes the function up to the marked one. */
static uint64_t start_of_window(const struct listing *listing, uint64_t function)
{
    struct sos *sos = listing->sos;
    uint64_t starts[INSTRUCTIONS_BEFORE + 1], count = 0;
    struct instruction decoded = {0};
    for (uint64_t address = function; address <= listing->marked; address += decoded.size) {
        uint8_t buffer[MAX_INSTRUCTION_SIZE];
        struct bytes bytes = read_code(sos->target->process, sos->clr, address, buffer, sizeof buffer);
        if (!decode_instruction(sos->target->dump->arch, bytes, address, &decoded))
            return 0;
        starts[count++ % COUNT_OF(starts)] = address;
    }
    return count ? starts[count < COUNT_OF(starts) ? 0 : count % COUNT_OF(starts)] : 0;
}

/* 0 when it is not known. */
static uint64_t function_start(struct sos *sos, const struct frame *frame)
{
    struct image *image = frame->code ? NULL : process_image_at(sos->target->process, frame_instruction(frame));
    struct symbol symbol;
    uint64_t start = frame->code ? frame->code->start : 0;
    if (image && image_symbol_at(sos->target->process, image, frame_instruction(frame), &symbol))
        start = symbol.address;
    return frame->ip - start < MAX_METHOD_SIZE ? start : 0;
}

bool print_code_around(struct sos *sos, const struct frame *frame)
{
    struct listing listing = {.sos = sos, .code = frame->kind == FRAME_MANAGED ? frame->code : NULL};
    if (!open_speller(&listing))
        return false;
    listing.marked = frame_instruction(frame);
    listing.start = function_start(sos, frame);
    listing.end = frame->code && frame->code->end ? frame->code->end : UINT64_MAX;
    uint64_t address = listing.start ? start_of_window(&listing, listing.start) : 0;
    struct instruction call;
    if (!address && !frame->interrupted && follows_call(sos->target->process, sos->clr, frame->ip, &call))
        address = frame->ip - call.size;
    address = address ? address : frame->ip;
    sos_begin_list(sos, "instructions");
    size_t size = 1;
    for (unsigned after = 0; size && after < INSTRUCTIONS_AFTER && address < listing.end; address += size) {
        after += address > listing.marked;
        size = print_instruction(&listing, address);
    }
    sos_end(sos);
    if (!size)
        sos_warn(sos, "The code from %016" PRIx64 " on is not in the dump.", address);
    speller_close(listing.speller);
    return true;
}

static bool clru(struct sos *sos)
{
    struct listing listing = {.sos = sos};
    const struct sos_option options[] = {{"n", .given = &listing.no_lines}};
    uint64_t address;
    struct method method;
    uint8_t byte;
    if (!sos_parse_address(sos, options, COUNT_OF(options), &address))
        return false;
    listing.marked = address;
    if (sos->clr && method_is_valid(sos->clr, address) && method_read(sos->clr, address, &method)) {
        address = method_current_code(sos->clr, &method);
        if (!address)
            return sos_fail(sos, "the method has no code yet");
    }
    if (!read_code(sos->target->process, sos->clr, address, &byte, 1).size)
        return sos_fail(sos, "no code can be read at %" PRIx64 " (%s)", address, sos_describe(sos, address));
    if (!open_speller(&listing))
        return false;
    listing.code = sos->clr ? clr_method_code_at(sos->clr, address) : NULL;
    if (listing.code)
        begin_managed(&listing);
    else
        begin_native(&listing, address);
    sos_show(sos, "Begin ", "start", as_upper_pointer(listing.start));
    sos_field(sos, ", size ", "size", as_hex_id(listing.end - listing.start, 0));
    sos_begin_list(sos, "instructions");
    size_t size = 1;
    for (address = listing.start; address < listing.end && size && !sos_stopped(sos); address += size)
        size = print_instruction(&listing, address);
    if (!size)
        sos_warn(sos, "The code from %016" PRIx64 " on is not in the dump.", address);
    speller_close(listing.speller);
    return true;
}

static const struct sos_command COMMANDS[] = {
    {"clru", "u", clru, "[-n] METHODDESC|ADDRESS", "Disassemble a method or a native function, naming what it calls.",
     ">>> marks the address that was given. -n leaves out source lines.", true},
};

const struct sos_group sos_disassembly_commands = {"Types and code", COMMANDS, COUNT_OF(COMMANDS)};
