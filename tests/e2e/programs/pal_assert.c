/* Prints an assert in the format of the runtime's platform layer, and traps as that does. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    fprintf(stderr,
            "ASSERT FAILED\n\tExpression: %s\n\tLocation:   line %d in %s\n\tFunction:   %s\n\tProcess:    %d\n",
            "rounded >= size", 88, "/src/inc/align.h", "RoundUp", getpid());
    return raise(SIGTRAP);
}
