/* What the compiler records beside a method's code: its GC info and its exception clauses. */
#pragma once

#include "clr/code/code_map.h"
#include "metadata/gc_info.h"
#include "metadata/il.h"

/* 0 when the layout or the dump lacks it. */
uint64_t code_gc_info_address(struct clr *clr, const struct code *code);
/* Call gc_info_free() also after a failure. */
bool code_gc_info(struct clr *clr, const struct code *code, struct gc_info *info);
/* Inner ones first. False when the layout or the dump lacks them. The caller frees the list. */
bool code_clauses(struct clr *clr, const struct code *code, clause_list *clauses);
/* The type that a clause catches, or NULL. */
const char *clause_type_name(struct clr *clr, const struct code *code, const struct exception_clause *clause,
                             struct arena *arena);
/* Whether the code is the funclet of a `when` clause. */
bool code_is_filter(struct clr *clr, const struct code *code);
/* The method's IL body and whatever follows it; none for a method that has no IL in its assembly. */
struct bytes method_il(struct clr *clr, uint64_t address);
