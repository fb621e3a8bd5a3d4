/*
 * Passing signals on to a traced command. It shares rtdump's process group, so a signal to the group reaches it twice:
 * directly, and through rtdump. Nothing shows that a signal was sent to a group, so the later copy is dropped instead.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct relay {
    pid_t command;
    struct relayed_signal {
        pid_t sender_to_rtdump; /* of the last one that was passed on */
        /* The last copy that the command got, unless that was paired already. */
        pid_t sender;
        bool through_rtdump;
        int64_t paired_until;
    } signals[NSIG];
};

/* For a signal that rtdump received. */
void relay_pass_on(struct relay *relay, const siginfo_t *info);
/* For a traced thread that is stopped at the delivery of a signal. */
bool relay_is_second_copy(struct relay *relay, pid_t tid);
