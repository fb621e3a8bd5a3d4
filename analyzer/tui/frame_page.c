/* One frame: what runs there, its source and its registers. */
#include "clr/code/source_line.h"
#include "tui/address.h"
#include "tui/page.h"

static void add_register(struct page *page, const char *name, uint64_t value, enum link_kind kind)
{
    bool is_address = address_is_known(page->browser, value);
    struct line *line = page_label(page, name, link_to(is_address ? kind : LINK_NONE, value));
    line_format(line, INK_PLAIN, "0x%016" PRIx64 "  ", value);
    if (is_address)
        append_address_meaning(page->browser, value, line);
}

/* The kept stack has no registers, and a second walk gives the same frames with them. */
static void add_registers(struct page *page, struct link link, const struct frame *frame)
{
    const struct arch *arch = page->browser->target->dump->arch;
    struct stack stack = thread_walk_stack(page->browser->target, link.thread, STACK_REGISTERS | STACK_FOLDED);
    if (link.detail < stack.registers.count && stack.frames.items[link.detail].ip == frame->ip) {
        const struct registers *registers = &stack.registers.items[link.detail];
        page_heading(page, "Registers%s", frame->interrupted ? "" : " (those that survive a call)");
        for (unsigned number = 0; number < arch->register_count; number++)
            if (register_known(registers, number))
                add_register(page, arch->register_names[number], registers->value[number],
                             number == arch->sp ? LINK_MEMORY : LINK_ADDRESS);
    }
    stack_free(&stack);
}

void build_frame(struct page *page, struct link link)
{
    struct target *target = page->browser->target;
    struct frame frame = link_frame(target, link);
    struct place place = frame_place(target, &frame, true);
    page_name(page, "frame %" PRIu64, link.detail);
    page_heading(page, "%s", place.name ? place.name : "a function without a symbol");
    if (frame.method) {
        page_pointer(page, "MethodDesc", LINK_METHOD, frame.method);
        page_offer_start(page, START_LIKELY);
    }
    struct line *line = page_label(page, "ip", link_to(LINK_MEMORY, frame.ip));
    line_format(line, INK_PLAIN, "0x%" PRIx64 "  %s", frame.ip, place.module ? place.module : "");
    uint32_t il_offset;
    if (place.module_offset)
        line_format(line, INK_PLAIN, "+0x%" PRIx64, place.module_offset);
    if (frame.kind == FRAME_MANAGED && frame.code) {
        line_append(line, INK_PLAIN, frame.code->kind == CODE_READY_TO_RUN ? ", ReadyToRun" : ", JIT");
        if (clr_il_offset(target->clr, frame.code, frame_instruction(&frame), &il_offset))
            line_format(line, INK_PLAIN, ", IL_%04" PRIx32, il_offset);
    }
    page_fact(page, frame.record ? "Frame" : "sp", link_to(LINK_MEMORY, frame.sp),
              "0x%" PRIx64 "  %s frame, found by %s", frame.sp, frame_kind_name(frame.kind),
              link.exception ? "the exception's trace" : frame_trust_name(frame.trust));
    if (frame.repeat > 1)
        page_fact(page, "recursion", (struct link){0}, "its cycle recurs %" PRIu32 " times", frame.repeat);
    if (place.file)
        add_source_rows(page, place.file, place.line);
    if (!link.exception)
        add_registers(page, link, &frame);
}
