/* One thread's stack: as SOS shows it, as a native debugger does, and as raw return addresses. */
#include "sos/stacks.h"
#include "clr/code/code_extent.h"
#include "clr/code/method_slots.h"
#include "clr/types/names.h"
#include "image/symbols.h"
#include "sos/arguments.h"
#include "sos/marks.h"
#include "sos/table.h"
#include "target/thread_facts.h"
#include "target/variables.h"

enum {
    REGISTERS_IN_LINE = 3,
};

struct stack_style {
    bool native, registers, no_lines, arguments, locals, references;
    uint64_t most_rows;              /* 0 for all */
    const struct stack_slots *slots; /* with `references` */
    size_t *next_slot;
};

void print_registers(struct sos *sos, const struct registers *registers)
{
    const struct arch *arch = sos->target->dump->arch;
    unsigned printed = 0;
    sos_begin_object(sos, "registers");
    /* SOS's order: sp, fp and pc, and then the rest. */
    for (unsigned i = 0; i < arch->register_count + 3; i++) {
        unsigned number = i == 0 ? arch->sp : i == 1 ? arch->fp : i - 3;
        if (i != 2 && (!register_known(registers, number) || (i > 2 && (number == arch->sp || number == arch->fp))))
            continue;
        const char *name = i == 2 ? arch->pc_name : arch->register_names[number];
        sos_literal(sos, !printed ? "    " : printed % REGISTERS_IN_LINE ? " " : "\n    ");
        sos_text(sos, "%3s", name);
        sos_show(sos, "=", name, as_pointer(i == 2 ? registers->pc : registers->value[number]));
        printed++;
    }
    sos_end_line(sos);
    sos_end(sos);
}

static void print_variable(struct sos *sos, const struct variable *variable)
{
    sos_begin_object(sos, NULL);
    sos_show(sos, "        ", "name", as_string(variable->name));
    sos_put(sos, "address",
            variable->has_value && variable->address ? as_pointer(variable->address) : as_unknown(NULL));
    if (variable->has_value) {
        const char *place =
            variable->address ? arena_format(&sos->arena, "0x%016" PRIX64, variable->address) : "<CLR reg>";
        if (variable->is_local)
            sos_text(sos, "%s", place);
        else
            sos_text(sos, " (%s)", place);
        sos_field(sos, " = 0x", "value", as_pointer(variable->value));
    } else {
        sos_field(sos, variable->name ? " = " : "", "value", as_unknown("<no data>"));
    }
    sos_end(sos);
}

static void print_variables(struct sos *sos, const variable_list *variables, bool locals)
{
    size_t printed = 0;
    sos_begin_list(sos, locals ? "locals" : "parameters");
    vector_each (variable, variables) {
        if (variable->is_local != locals)
            continue;
        if (!printed++)
            sos_line(sos, "    %s:", locals ? "LOCALS" : "PARAMETERS");
        print_variable(sos, variable);
    }
    sos_end(sos);
}

static const char *method_damage(struct sos *sos, uint64_t address)
{
    struct method method;
    return address && method_read(sos->clr, address, &method) ? chunk_damage(sos, method.chunk) : NULL;
}

static uint64_t offset_in_function(struct sos *sos, const struct frame *frame)
{
    struct process *process = sos->target->process;
    struct image *image = frame->code ? NULL : process_image_at(process, frame_instruction(frame));
    struct symbol symbol;
    if (image && image_symbol_at(process, image, frame_instruction(frame), &symbol))
        return frame->ip - symbol.address;
    return frame->code && frame->code->method_start ? frame->ip - frame->code->method_start : 0;
}

void print_call_site(struct sos *sos, const struct frame *frame, const char *separator, bool with_line)
{
    struct place place = frame_place(sos->target, frame, with_line);
    uint64_t offset = separator && !frame->record ? offset_in_function(sos, frame) : 0;
    if (frame->record)
        place.name = frame->method ? clr_method_name(sos->clr, frame->method) : NULL;
    if (separator && place.module && place.name)
        sos_text(sos, "%s%s", place.module, separator);
    if (!place.name && !frame->record && place.module)
        sos_text(sos, "%s+0x%" PRIx64, place.module, place.module_offset);
    else if (!place.name && !frame->record)
        sos_text(sos, "<unknown>");
    sos_show(sos, "", "name", as_string(place.name));
    if (offset && place.name)
        sos_text(sos, " + %" PRIu64, offset);
    if (place.file)
        sos_text(sos, " [%s @ %u]", place.file, place.line);
    sos_put(sos, "kind", as_string(frame_kind_name(frame->kind)));
    sos_put(sos, "module", as_string(place.module));
    sos_put(sos, "file", as_string(place.file));
    sos_put(sos, "line", place.file ? as_number(place.line) : as_unknown(NULL));
    sos_put(sos, "trust", as_string(frame_trust_name(frame->trust)));
    if (frame->trust >= TRUST_FRAME_POINTER)
        sos_text(sos, " (guessed by %s)", frame_trust_name(frame->trust));
    struct sos_value method = frame->method ? shown_as(as_pointer(frame->method), "") : as_unknown("");
    sos_field(sos, "", "method", marked(method, method_damage(sos, frame->method)));
}

/* `place` is the frame whose ip and registers the row shows. */
static void print_row(struct sos *sos, const struct stack *stack, size_t index, size_t place, struct stack_style style)
{
    const struct frame *frame = &stack->frames.items[index];
    uint64_t ip = stack->frames.items[place].ip;
    sos_begin_object(sos, NULL);
    sos_show(sos, "", "sp", as_upper_pointer(frame->sp));
    sos_show(sos, " ", "ip",
             frame->record ? shown_as(as_pointer(ip), style.native ? "                " : NULL) : as_upper_pointer(ip));
    sos_put(sos, "frame", as_string(frame->record));
    sos_text(sos, " ");
    if (frame->record)
        sos_text(sos, "[%s: %016" PRIx64 "] ", frame->record, frame->sp);
    print_call_site(sos, frame, style.native ? "!" : NULL, !style.no_lines);
    if (style.references)
        print_live_slots(sos, stack, style.slots, index, style.next_slot);
    if (style.registers)
        print_registers(sos, &stack->registers.items[place]);
    if ((style.arguments || style.locals) && frame->kind == FRAME_MANAGED) {
        variable_list variables = frame_variables(sos->clr, frame, &stack->registers.items[index]);
        if (style.arguments)
            print_variables(sos, &variables, false);
        if (style.locals)
            print_variables(sos, &variables, true);
        sos_end_line(sos);
        vector_free(&variables);
    }
    sos_end(sos);
}

static void print_heading(struct sos *sos, const struct thread *thread, bool with_index)
{
    sos_show(sos, "OS Thread Id: 0x", "os_id", as_hex_id(thread->os_id, 0));
    if (with_index)
        sos_text(sos, " (%zu)", thread_index(sos, thread));
    sos_put(sos, "index", as_number(thread_index(sos, thread)));
    bool orphan = thread_is_orphan(sos->target, &sos->target->threads.items[thread_index(sos, thread)]);
    sos_field(sos, "", "orphan",
              marked(shown_as(as_boolean(orphan), ""), orphan ? "ORPHAN: not in the thread store's list" : NULL));
}

/*
 * As in SOS, a Frame's row has the ip of the innermost native frame before it, and an InlinedCallFrame gets a second
 * row with its caller's ip.
 */
static void print_clr_stack(struct sos *sos, const struct thread *thread, struct stack_style style, bool with_index)
{
    bool with_registers = style.registers || style.arguments || style.locals || style.references;
    struct stack stack = thread_walk_stack(sos->target, thread, with_registers ? STACK_REGISTERS : 0);
    struct stack_slots slots = style.references ? stack_live_slots(sos->target, &stack) : (struct stack_slots){0};
    size_t run_start = 0, rows = 0, next_slot = 0;
    style.slots = &slots;
    style.next_slot = &next_slot;
    sos_begin_object(sos, NULL);
    print_heading(sos, thread, with_index);
    sos_line(sos, "        Child SP               IP Call Site");
    sos_begin_list(sos, "frames");
    size_t most_rows = style.most_rows ? style.most_rows : SIZE_MAX;
    for (size_t i = 0; i < stack.frames.count && rows < most_rows && !sos_stopped(sos); i++) {
        const struct frame *frame = &stack.frames.items[i];
        if (frame->record && run_start < i && strcmp(frame->record, "InlinedCallFrame") == 0) {
            print_row(sos, &stack, i, run_start, style);
            run_start = i;
            rows++;
        }
        if ((frame->kind == FRAME_MANAGED || frame->record || style.native) && rows < most_rows) {
            print_row(sos, &stack, i, frame->record ? run_start : i, style);
            rows++;
        }
        if (frame->kind == FRAME_MANAGED)
            run_start = i + 1;
        else if (frame->record && frame->ip)
            run_start = i;
    }
    sos_end(sos);
    sos_put(sos, "ending", as_string(stack.ending));
    if (stack.ending && (style.native || !rows || vector_last(&stack.frames)->kind == FRAME_MANAGED))
        sos_line(sos, "The walk ends here: %s.", stack.ending);
    if (!rows && !thread->managed)
        sos_line(sos, "This is no managed thread; clrstack -f or bt shows its native frames.");
    sos_end(sos);
    stack_slots_free(&slots);
    stack_free(&stack);
}

static bool clrstack(struct sos *sos)
{
    struct stack_style style = {0};
    bool all = false, variables = false;
    const struct sos_option options[] = {
        {"all", .given = &all},
        {"f", .given = &style.native},
        {"r", .given = &style.registers},
        {"n", .given = &style.no_lines},
        {"c", .number = &style.most_rows},
        {"a", .given = &variables},
        {"p", .given = &style.arguments},
        {"l", .given = &style.locals},
        {"gc", .given = &style.references},
        {"i", .lacking = "This is the plain stack; -a adds variables, and dumpstackobjects lists the objects on it."},
    };
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || (!all && !need_os_thread(sos)))
        return false;
    style.arguments |= variables;
    style.locals |= variables;
    sos_begin_list(sos, "threads");
    if (!all) {
        print_clr_stack(sos, sos->thread, style, true);
        return true;
    }
    vector_each (managed, clr_thread_store(sos->clr)) {
        const struct thread *thread = target_thread_at(sos->target, managed->address);
        if (thread && thread->os && !sos_stopped(sos))
            print_clr_stack(sos, thread, style, false);
    }
    return true;
}

static void print_backtrace(struct sos *sos, struct thread *thread)
{
    const struct stack *stack = thread_stack(sos->target, thread);
    const char *name = thread_name(sos->target, thread);
    sos_begin_object(sos, NULL);
    sos_show(sos, thread == sos->thread ? "* thread " : "  thread ", "index", as_number(thread_index(sos, thread)));
    sos_show(sos, ", tid = 0x", "os_id", as_hex_id(thread->os_id, 0));
    sos_show(sos, name ? ", name = '" : "", "name", as_string(name));
    sos_line(sos, "%s", name ? "'" : "");
    sos_begin_list(sos, "frames");
    size_t number = 0;
    vector_each (frame, &stack->frames) {
        vector_each (interruption, &stack->interruptions)
            if (frame == &stack->frames.items[interruption->frame] && interruption->signal.name)
                sos_line(sos, "    <%s>", interruption->signal.name);
        if (frame->cycle_length)
            sos_line(sos, "    <the next %u frame%s: %u times>", frame->cycle_length,
                     frame->cycle_length > 1 ? "s" : "", frame->repeat);
        if (!frame_is_informative(frame))
            continue;
        sos_begin_object(sos, NULL);
        sos_text(sos, "    frame #%zu: ", number++);
        sos_show(sos, "0x", "ip", as_pointer(frame->ip));
        sos_put(sos, "sp", as_pointer(frame->sp));
        sos_put(sos, "repeat", as_number(frame->repeat));
        sos_put(sos, "frame", as_string(frame->record));
        sos_text(sos, " ");
        if (frame->record)
            sos_text(sos, "[%s] ", frame->record);
        print_call_site(sos, frame, "`", true);
        sos_end(sos);
    }
    sos_end(sos);
    sos_put(sos, "left_out", as_number(stack->left_out));
    sos_put(sos, "ending", as_string(stack->ending));
    if (stack->left_out)
        sos_line(sos, "    %" PRIu64 " frames of the middle are left out; clrstack -f shows all.", stack->left_out);
    if (stack->ending)
        sos_line(sos, "    The walk ends here: %s.", stack->ending);
    sos_end(sos);
}

static bool backtrace(struct sos *sos)
{
    bool all = false;
    const struct sos_option options[] = {{"all", .given = &all}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 1))
        return false;
    if (sos->operands.count && !names_include("all", sos->operands.items[0]))
        return sos_fail(sos, "it takes only 'all'; choose a thread with setthread");
    all |= sos->operands.count != 0;
    if (!all && !need_os_thread(sos))
        return false;
    sos_begin_list(sos, "threads");
    vector_each (thread, &sos->target->threads)
        if (thread->os && (all || thread == sos->thread) && !sos_stopped(sos))
            print_backtrace(sos, thread);
    return true;
}

static void print_code_address(struct sos *sos, const char *label, const char *key, uint64_t address, bool returns)
{
    const struct code *code = sos->clr ? clr_method_code_at(sos->clr, address - returns) : NULL;
    const char *name = code ? clr_method_name(sos->clr, code->method) : NULL;
    sos_show(sos, label, key,
             as_string(name ? arena_format(&sos->arena, "(MethodDesc %016" PRIx64 " + 0x%" PRIx64 " %s)", code->method,
                                           address - code->method_start, name)
                            : sos_describe(sos, address)));
}

static void print_return_address(struct sos *sos, uint64_t slot, uint64_t address, const struct instruction *call)
{
    uint64_t callee = call->target;
    if (call->slot)
        process_read_u64(sos->target->process, call->slot, &callee);
    sos_begin_object(sos, NULL);
    sos_show(sos, "", "sp", as_upper_pointer(slot));
    sos_show(sos, " ", "return_address", as_pointer(address));
    print_code_address(sos, " ", "caller", address, true);
    uint64_t method = sos->clr && call->slot ? clr_method_called_through(sos->clr, call->slot) : 0;
    if (method)
        sos_show(sos, ", calling ", "callee", as_name(clr_method_name(sos->clr, method)));
    else if (callee)
        print_code_address(sos, ", calling ", "callee", callee, false);
    else
        sos_put(sos, "callee", as_unknown(NULL));
    sos_end_line(sos);
    sos_end(sos);
}

static bool dumpstack(struct sos *sos)
{
    bool managed_only = false;
    const struct sos_option options[] = {{"ee", .given = &managed_only}, {.names = "n"}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 2) || !need_os_thread(sos))
        return false;
    const struct dump *dump = sos->target->dump;
    const struct registers *registers = &sos->thread->os->registers;
    uint64_t top = registers->value[dump->arch->sp];
    if (sos->operands.count && !sos_address(sos, sos->operands.items[0], &top))
        return false;
    const struct dump_segment *segment = dump_segment_at(dump, top);
    uint64_t bottom = thread_stack_holds(sos->thread->managed, top) ? sos->thread->managed->stack_base
                      : segment                                     ? segment->end
                                                                    : top;
    if (sos->operands.count > 1 && !sos_address(sos, sos->operands.items[1], &bottom))
        return false;
    if (dump_status(dump, top) != MEMORY_PRESENT)
        return sos_fail(sos, "the dump lacks the stack at %" PRIx64, top);
    print_heading(sos, sos->thread, true);
    print_code_address(sos, "Current frame: ", "current", registers->pc, false);
    sos_literal(sos, "\nChild-SP         RetAddr          Caller, Callee\n");
    sos_begin_list(sos, "frames");
    uint64_t word;
    for (uint64_t slot = top & ~UINT64_C(7);
         slot < bottom && dump_read(dump, slot, &word, sizeof word) && !sos_stopped(sos); slot += 8) {
        struct instruction call;
        word &= dump->code_address_mask;
        if (!(managed_only && process_image_at(sos->target->process, word)) &&
            follows_call(sos->target->process, sos->clr, word, &call))
            print_return_address(sos, slot, word, &call);
    }
    return true;
}

static const struct sos_command COMMANDS[] = {
    {"clrstack", NULL, clrstack, "[-all] [-a] [-p] [-l] [-gc] [-f] [-r] [-n] [-c COUNT]",
     "Show the managed frames of the current thread.",
     "-all  of every managed thread\n"
     "-a    with parameters (-p) and locals (-l)\n"
     "-gc   with the references that the GC would find in each frame\n"
     "-f    with the native frames, and with modules and offsets\n"
     "-r    with the registers that are known in each frame\n"
     "-n    without source lines\n"
     "-c    only so many frames",
     false},
    {"bt", "k backtrace", backtrace, "[all]", "Show native and managed frames, with recursion folded.", NULL, true},
    {"frame", "f", sos_frame, "[N]", "Show the registers and the code of the frame that bt numbers N.",
     "Only the registers that unwinding recovers are shown. >>> marks the frame's instruction, which is a call in\n"
     "all but the innermost frame.",
     true},
    {"dumpstack", NULL, dumpstack, "[-ee] [TOP [BOTTOM]]", "List every return address on the stack, stale ones too.",
     "It unwinds nothing, so it also works on a stack that has been overwritten in part.\n"
     "-ee keeps only managed code.",
     true},
};

const struct sos_group sos_stack_commands = {"Threads", COMMANDS, COUNT_OF(COMMANDS)};
