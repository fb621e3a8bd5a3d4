/* Faults below two callers while another thread waits; the handler aborts. An argument changes what comes first. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))

static sem_t started, never;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int times_to_lock;
static volatile uintptr_t bad_address = 0x1234;

KEPT static void wait_forever(void)
{
    sem_post(&started);
    for (int i = 0; i < times_to_lock; i++)
        pthread_mutex_lock(&mutex);
    sem_wait(&never);
}

KEPT static void *waiter(void *unused)
{
    wait_forever();
    return unused;
}

KEPT static void handler(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    (void)context;
    abort();
}

KEPT static void inner(void)
{
    *(volatile int *)bad_address = 1; /* the fault */
}

KEPT static void outer(void)
{
    inner(); /* the call */
}

int main(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], "map-twice") == 0 &&
        mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE, open(arguments[0], O_RDONLY), 0) == MAP_FAILED)
        return 1;
    if (count > 1 && strcmp(arguments[1], "delete") == 0 && unlink(arguments[0]) != 0)
        return 1;
    times_to_lock = count > 1 && strcmp(arguments[1], "lock-twice") == 0 ? 2 : 0;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
    sem_init(&started, 0, 0);
    sem_init(&never, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, waiter, NULL);
    sem_wait(&started);
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    outer();
    return 0;
}
