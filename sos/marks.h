/* How commands name things, and how they mark a pointer that is wrong. */
#pragma once

#include "clr/details.h"
#include "sos/command.h"

/* The checks' findings, made on first use. NULL when the log that the options name cannot be read. */
struct analysis *sos_analysis(struct sos *sos, struct error *error);
/* What a check found wrong with the word at `address`, or NULL. */
const char *damage_at(struct sos *sos, uint64_t address);
/* What is wrong with the MethodTable pointer of the chunk at `address`, or NULL. It runs no check. */
const char *chunk_damage(struct sos *sos, uint64_t address);
/* The description that `whatis` gives of the address. */
const char *sos_describe(struct sos *sos, uint64_t address);
/* Fails with "ADDRESS is not `what`", and says what it is. */
bool fail_as_not(struct sos *sos, uint64_t address, const char *what);

/* A name, or <unknown> in text and null in JSON. */
struct sos_value as_name(const char *name);
/* A pointer, marked by damage_at(); or <unknown>. */
struct sos_value as_stored_pointer(struct sos *sos, struct stored pointer);
struct sos_value as_stored_number(struct stored number);
struct sos_value upper_case(struct sos_value value);
/* The module's path, else its file's name. `module` may be NULL. */
const char *module_path(const struct module *module);
/* The thread's index in the target's `threads`. */
size_t thread_index(const struct sos *sos, const struct thread *thread);
/* Gives false, after sos_fail(), when there is no current thread or the dump has no registers for it. */
bool need_os_thread(struct sos *sos);
