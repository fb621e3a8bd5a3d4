/* The metadata that the runtime edits for hot reload and Reflection.Emit. It lies in many pieces. */
#pragma once

#include "clr/types/module.h"

/* Its tables, strings and blobs, joined as a file would hold them; or none. The bytes live as long as the clr. */
struct bytes read_edited_metadata(struct clr *clr, const struct module *module);
