/* What the commands that show frames share. */
#pragma once

#include "sos/command.h"
#include "target/frame_slots.h"

void print_registers(struct sos *sos, const struct registers *registers);
/* With a `separator`, the module comes first and the offset last. It ends the line. */
void print_call_site(struct sos *sos, const struct frame *frame, const char *separator, bool with_line);
/* The references of one frame. `next` is an index into `slots`, which it moves past them. */
void print_live_slots(struct sos *sos, const struct stack *stack, const struct stack_slots *slots, size_t frame,
                      size_t *next);
/* The instructions before and after the frame's own. */
bool print_code_around(struct sos *sos, const struct frame *frame);
bool sos_frame(struct sos *sos);
