/* All commands, in groups. */
#pragma once

#include "sos/command.h"

extern const struct sos_group sos_heap_commands;
extern const struct sos_group sos_thread_commands;
extern const struct sos_group sos_hang_commands;
extern const struct sos_group sos_stack_commands;
extern const struct sos_group sos_parallel_stack_commands;
extern const struct sos_group sos_exception_commands;
extern const struct sos_group sos_type_commands;
extern const struct sos_group sos_method_commands;
extern const struct sos_group sos_lookup_commands;
extern const struct sos_group sos_disassembly_commands;
extern const struct sos_group sos_module_commands;
extern const struct sos_group sos_engineer_commands;
extern const struct sos_group sos_memory_commands;
extern const struct sos_group sos_diagnosis_commands;
extern const struct sos_group sos_session_commands;

/* By name or alias. NULL after sos_fail(), which suggests the nearest name. */
const struct sos_command *find_command(struct sos *sos, const char *name);
