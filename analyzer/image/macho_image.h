/* Mach-O images, in memory and as files. */
#pragma once

#include "dump/macho_format.h"
#include "image/state.h"

/* Bytes of __LINKEDIT by their file offset, from the dump or the file. Images in dyld's cache share one. */
struct bytes macho_link_edit(struct process *process, struct image *image, uint64_t offset, uint64_t size);
