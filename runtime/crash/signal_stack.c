/* A stack for the signal handler, which cannot run on one that has overflowed. */
#include <rtdump/crash.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

enum {
    SIGNAL_STACK_SIZE = 64 * 1024
};

static pthread_key_t stack_key;
static int key_error;

static void release_stack(void *memory)
{
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && current.ss_sp == memory)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(memory, SIGNAL_STACK_SIZE);
}

static void create_key(void)
{
    key_error = pthread_key_create(&stack_key, release_stack);
}

int rtdump_crash_init_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE))
        return 0;
    pthread_once(&once, create_key);
    void *memory = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -1;
    int error = key_error ? key_error : pthread_setspecific(stack_key, memory);
    if (error) {
        munmap(memory, SIGNAL_STACK_SIZE);
        errno = error;
        return -1;
    }
    return sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}
