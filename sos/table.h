/* All commands, in groups. */
#pragma once

#include "sos/command.h"

extern const struct sos_group sos_heap_commands;
extern const struct sos_group sos_session_commands;

/* By name or alias. NULL after sos_fail(), which suggests the nearest name. */
const struct sos_command *find_command(struct sos *sos, const char *name);
