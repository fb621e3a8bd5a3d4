/*
 * The runtime core is a small model of CoreCLR with the checks of a checked build. Its structures, members and globals
 * have CoreCLR's names, which is all that a reader of its DWARF needs to know.
 */
#pragma once

#include <rtdump/crash.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define _ASSERTE RTDUMP_ASSERT

/* Gives a global the symbol that it has in CoreCLR, where it is a static member of a class. */
#define STATIC_MEMBER(mangled_name) __asm__(mangled_name)

/* Moves the members that follow, as the debug fields of a checked CoreCLR do. */
#ifdef EXTRA_DEBUG_FIELDS
#define DEBUG_FIELDS(words) uint64_t m_debugFields[words];
#else
#define DEBUG_FIELDS(words)
#endif
