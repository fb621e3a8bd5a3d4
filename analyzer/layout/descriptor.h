/* The contract descriptor: the runtime's own account of its offsets and globals, from .NET 9 on. */
#pragma once

#include "layout/layout.h"

struct descriptor;

/* From the dump where it is whole, else from the image's file. NULL when there is none. */
struct descriptor *descriptor_read(struct process *process, struct image *image);
/* From the JSON at the start of `text`. It then gives no globals. NULL unless it describes the runtime. */
struct descriptor *descriptor_parse(struct bytes text);
void descriptor_free(struct descriptor *descriptor);

const struct layout *descriptor_facts(const struct descriptor *descriptor);
/* How many of the layout's members and sizes the descriptor contradicts. */
unsigned descriptor_disagreements(const struct descriptor *descriptor, const struct layout *layout);
/* Overrides a bound layout, and drops what the differences put in doubt. */
void descriptor_apply(const struct descriptor *descriptor, struct layout *layout);
