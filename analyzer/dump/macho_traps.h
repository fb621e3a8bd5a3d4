/* The macOS kernel records no signal in a core, but it does record the trap by which each thread last entered it. */
#pragma once

#include "dump/dump.h"

struct macho_trap {
    size_t thread;      /* its index in the dump */
    struct bytes state; /* the thread's exception state */
};

typedef VECTOR(struct macho_trap) macho_traps;

/* The signal that the fatal trap became. It has no name when no trap was fatal. The dump's memory must be sorted. */
struct dump_signal signal_of_traps(const struct dump *dump, const macho_traps *traps);
