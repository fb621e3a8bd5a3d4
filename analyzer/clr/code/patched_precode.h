/* The x64 precodes of .NET 6 and earlier, which hold their method and target in their own instructions. */
#pragma once

#include "clr/code/precode.h"

/* For precode_read(), which has set the address. */
bool patched_precode_read(struct clr *clr, struct precode *precode);
