/* The commands for those who work on the runtime itself. */
#pragma once

#include "sos/command.h"

bool sos_dumpgcdata(struct sos *sos);
bool sos_dumpil(struct sos *sos);
bool sos_dumplog(struct sos *sos);
bool sos_ehinfo(struct sos *sos);
bool sos_gcinfo(struct sos *sos);
bool sos_runtimes(struct sos *sos);
