/* A fatal signal: where it struck, and at which instruction. */
#include "arch/spelling.h"
#include "checks/death/death.h"
#include "clr/code/code_extent.h"
#include "target/death/composite.h"
#include "target/loaded/native_code.h"

enum {
    USER_ADDRESS_BITS = 48,
};

/* Of the registers that form the address: one that holds no possible address, else the nearest to the fault. */
static int bad_register(const struct registers *registers, uint32_t candidates, struct signal_frame fault)
{
    int best = -1;
    uint64_t least = UINT64_MAX;
    for (unsigned number = 0; number < MAX_REGISTERS; number++) {
        if (!(candidates >> number & 1) || !register_known(registers, number))
            continue;
        uint64_t value = registers->value[number];
        uint64_t distance = value > fault.fault_address ? value - fault.fault_address : fault.fault_address - value;
        if (!fault.fault_address && value >> USER_ADDRESS_BITS)
            return (int)number;
        if (distance <= least) {
            least = distance;
            best = (int)number;
        }
    }
    return best;
}

void add_faulting_instruction(const struct death *death, struct finding *finding)
{
    struct check *check = death->check;
    const struct arch *arch = check->target->dump->arch;
    struct signal_frame fault = death_fault(death);
    uint8_t buffer[MAX_INSTRUCTION_SIZE];
    uint64_t ip = death_top(death)->ip;
    bool of_memory = fault.name && (strcmp(fault.name, "SIGSEGV") == 0 || strcmp(fault.name, "SIGBUS") == 0);
    if (!fault.name || (of_memory && fault.has_fault_address && fault.fault_address == ip))
        return;
    /* After a fault in one of NativeAOT's helpers, such as a write barrier, only its return address is kept. */
    struct instruction call;
    if (death_note_of(death) && !signal_is_fault(death->crash.signal) &&
        follows_call(check->target->process, check->clr, ip, &call))
        return;
    struct bytes code = read_code(check->target->process, check->clr, ip, buffer, sizeof buffer);
    struct speller *speller = code.size ? speller_open(arch, NULL) : NULL;
    struct spelled_instruction spelled;
    bool known = speller && spell_instruction(speller, code, ip, &spelled);
    speller_close(speller);
    if (!known)
        return;
    struct arena *arena = &check->analysis->arena;
    const char *instruction =
        arena_format(arena, "%s%s%s", spelled.mnemonic, *spelled.operands ? " " : "", spelled.operands);
    struct registers registers = death_registers(death, death->first);
    int number = of_memory ? bad_register(&registers, spelled.address_registers, fault) : -1;
    add_evidence(finding, "instruction", json_text(instruction));
    add_evidence(finding, "register", json_text(number < 0 ? NULL : arch->register_names[number]));
    add_evidence(finding, "register_value", number < 0 ? json_null() : json_address(registers.value[number]));
    if (number < 0) {
        add_detail(check, finding, "instruction: %s", instruction);
        return;
    }
    const char *text = describe_as_text(check, registers.value[number]);
    add_detail(check, finding, "instruction: %s   with %s = 0x%" PRIx64 "%s", instruction, arch->register_names[number],
               registers.value[number], text ? arena_format(arena, " (%s)", text) : "");
}

static const char *describe_jump_target(const struct death *death, uint64_t address)
{
    const struct dump *dump = death->check->target->dump;
    const struct dump_segment *segment = dump_segment_at(dump, address);
    if (!address)
        return "the function pointer was null";
    if (returned_to_unloaded_code(death))
        return "a function returned there, so a library was probably unloaded while this thread still ran in it";
    return segment && segment->writable ? "that address holds data"
                                        : "the pointer is damaged, or its code was freed or its library unloaded";
}

/* The framework's methods serve many callers, whose mistakes are different causes. */
static void append_application_method(const struct death *death, const char *named, struct text *subject)
{
    const char *method = innermost_application_method(death->check, death->stack, death->first);
    if (method && named && strcmp(method, named) != 0)
        text_format(subject, " | %s", method);
}

static const char *signal_subject(const struct death *death, const char *signal, const struct culprit *culprit,
                                  bool jumped)
{
    struct text subject = {0};
    const char *function = culprit->function, *method = culprit->method;
    if (method && strcmp(method, function) != 0) {
        /* Each release arranges its core library's helpers differently. */
        bool in_core_library = culprit->frame->kind == FRAME_MANAGED && starts_with(function, "System.");
        text_format(&subject, "%s | %s | %s", signal, in_core_library ? "System.Private.CoreLib" : function, method);
    } else {
        text_format(&subject, "%s | %s", signal, function);
    }
    append_application_method(death, method, &subject);
    text_append(&subject, jumped ? " | wild jump" : "");
    return text_finish(&subject, &death->check->analysis->arena);
}

static void add_abort_reason(const struct death *death, struct finding *finding)
{
    struct check *check = death->check;
    const struct analysis *analysis = check->analysis;
    add_evidence(finding, "last_line", json_text(analysis->log.last_line));
    add_evidence(finding, "abort_message", json_text(analysis->abort_message));
    if (analysis->abort_message && !analysis->abort_text.last_words.count)
        add_detail(check, finding, "the C library said: %s", analysis->abort_message);
    else if (frame_calling(death, "__cxa_pure_virtual"))
        add_detail(check, finding,
                   "a pure virtual method was called, on an object that is being made or was destroyed");
    else if (frame_calling(death, "std::terminate()") && !analysis->finding_counts[FINDING_CPP_EXCEPTION])
        add_detail(check, finding, "std::terminate() was called, as for a std::thread that was never joined");
    else if (analysis->log.last_line)
        add_detail(check, finding, "the log's last line before it: %s", analysis->log.last_line);
}

static void explain_silent_abort(const struct death *death, struct finding *finding)
{
    struct arena *arena = &death->check->analysis->arena;
    struct lost_composite lost;
    if (!find_lost_composite(death->check->target, &lost))
        return;
    finding->message =
        arena_format(arena, "%s: the runtime gave up while it loaded %s, whose composite image %s is not loaded",
                     finding->message, lost.component, lost.composite);
    add_detail(death->check, finding, "deploy %s beside it", lost.composite);
    add_evidence(finding, "missing_composite", json_text(lost.composite));
    finding->subject = arena_format(arena, "%s | missing %s", finding->subject, lost.composite);
}

/* The runtime needs its own handler to turn a fault in managed code into an exception. */
static void explain_foreign_handler(const struct death *death, struct finding *finding)
{
    struct check *check = death->check;
    const struct frame *top = death_top(death);
    if (top->kind != FRAME_MANAGED || !death_fault(death).name)
        return;
    for (const struct frame *frame = top; frame-- > death->stack->frames.items;) {
        if (native_origin(check->target, frame) != NATIVE_OTHER)
            continue;
        const char *library = process_image_at(check->target->process, frame_instruction(frame))->name;
        add_detail(check, finding, "the signal handler %s of %s took a fault in this method, and aborted",
                   describe_frame(check, frame), library);
        add_detail(check, finding, "it must pass such faults on to the runtime, which makes exceptions of them");
        finding->subject = arena_format(&check->analysis->arena, "%s | handler in %s", finding->subject, library);
        return;
    }
}

/* The signature keeps the signal's name on Windows too, so that one failure has one bucket on every system. */
static const char *name_signal(const struct death *death, const char *signal)
{
    const struct windows_exception *exception = &death->crash.exception;
    if (!exception->code || strcmp(signal, death->crash.signal) != 0)
        return signal;
    const char *name = windows_exception_name(exception->code), *detail = windows_exception_detail(exception);
    return arena_format(&death->check->analysis->arena, "%s (0x%08" PRIx32 "%s%s)", name ? name : "exception",
                        exception->code, detail ? ", " : "", detail ? detail : "");
}

void report_signal(const struct death *death, struct signal_frame signal)
{
    struct check *check = death->check;
    struct arena *arena = &check->analysis->arena;
    const struct frame *top = death_top(death);
    struct culprit culprit = find_culprit(death, top);
    bool is_fault = signal_is_fault(signal.name);
    bool jumped =
        (signal.has_fault_address ? signal.fault_address == top->ip : !top->ip) && strcmp(signal.name, "SIGSEGV") == 0;
    struct finding *finding = add_finding(
        check, is_fault || death->hangs ? FINDING_FAULT : FINDING_SIGNAL, "%s%s%s %s, on %s%s%s",
        name_signal(death, signal.name),
        signal.has_fault_address ? arena_format(arena, " at address 0x%" PRIx64, signal.fault_address) : "",
        jumped ? ": a jump to where there is no code, called from" : " in",
        is_fault && !jumped ? describe_frame(check, top) : culprit.function, describe_thread(check, death->thread),
        is_starting_runtime(check, death->thread) ? ", during the runtime's start-up" : "",
        death->hangs ? ", which then hung in the crash handler" : "");
    add_thread(finding, death->thread);
    add_evidence(finding, "signal", json_string(signal.name));
    add_evidence(finding, "fault_address", signal.has_fault_address ? json_address(signal.fault_address) : json_null());
    add_evidence(finding, "sender", json_null());
    add_evidence(finding, "ip", json_address(top->ip));
    add_evidence(finding, "handler_hangs", json_boolean(death->hangs));
    if (jumped)
        add_detail(check, finding, "%s", describe_jump_target(death, top->ip));
    else if (is_fault && culprit.frame != top && (!culprit.method || strcmp(culprit.method, culprit.function) != 0))
        add_detail(check, finding, "reached from %s", culprit.function);
    add_culprit(death, finding, &culprit);
    if (top->kind == FRAME_NATIVE && dump_status(check->target->dump, top->sp) != MEMORY_PRESENT)
        add_detail(check, finding, "the dump lacks the stack at that place, so native callers may be missing");
    if (is_fault)
        add_faulting_instruction(death, finding);
    else
        add_abort_reason(death, finding);
    finding->subject = signal_subject(death, signal.name, &culprit, jumped);
    if (!is_fault && native_origin(check->target, culprit.frame) == NATIVE_RUNTIME)
        explain_silent_abort(death, finding);
    if (!is_fault)
        explain_foreign_handler(death, finding);
}
