/* The slots through which a type's methods are called. */
#pragma once

#include "clr/types/method.h"

struct method_slot {
    unsigned number;
    uint64_t method; /* 0 when it cannot be told */
    uint64_t entry;  /* a precode or code; 0 until one is needed */
};

typedef VECTOR(struct method_slot) method_slots;

/* The virtual ones in order, inherited ones too, and then the others. The caller frees them. */
method_slots clr_method_slots(struct clr *clr, const struct method_table *table);
unsigned method_slot_number(struct clr *clr, const struct method *method);
/* What its slot holds, wherever that lies. */
uint64_t method_slot_value(struct clr *clr, const struct method *method);
/* The method whose calls the stub at that address counts, for tiering; or 0. */
uint64_t call_counting_stub_method(struct clr *clr, uint64_t address);
/* The method whose precode, counting stub or code starts there, or 0. */
uint64_t clr_method_entered_at(struct clr *clr, uint64_t entry);
/* The method that a call through the pointer at `slot` reaches, or 0. */
uint64_t clr_method_called_through(struct clr *clr, uint64_t slot);
/* The precode that was made for it, or 0. */
uint64_t method_precode(struct clr *clr, const struct method *method);
/* False when some of the class's methods are absent or damaged, so that the list above lacks them. */
bool class_methods_are_whole(struct clr *clr, uint64_t ee_class);
