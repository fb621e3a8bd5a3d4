#include "crash/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HANDLER_STACK_SIZE = 128 * 1024,
    LONGEST_MESSAGE = 16 * 1024
};

struct failure_block {
    _Alignas(16) char stack[HANDLER_STACK_SIZE];
    struct failure failure;
    void (*handler)(struct failure *);
};

static struct failure *_Atomic first_failure;
static struct failure_block reserve;
static atomic_flag reserve_taken = ATOMIC_FLAG_INIT;

static struct failure_block *block_of(struct failure *failure)
{
    return (struct failure_block *)((char *)failure - offsetof(struct failure_block, failure));
}

struct failure *failure_create(enum failure_kind kind)
{
    struct failure_block *block = &reserve;
    if (atomic_flag_test_and_set(&reserve_taken))
        block = mmap(NULL, sizeof *block, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        return NULL;
    block->failure.kind = kind;
    block->failure.tid = gettid();
    return &block->failure;
}

/* makecontext passes only ints. */
static void enter_handler(unsigned high, unsigned low)
{
    struct failure_block *block = (struct failure_block *)((uintptr_t)high << 32 | low);
    block->handler(&block->failure);
}

void failure_handle(struct failure *failure, void (*handler)(struct failure *))
{
    struct failure_block *block = block_of(failure);
    block->handler = handler;
    ucontext_t *context = &failure->handler_context;
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = block->stack, .ss_size = sizeof block->stack};
    context->uc_link = &failure->return_context;
    sigfillset(&context->uc_sigmask);
    makecontext(context, (void (*)(void))enter_handler, 2, (unsigned)((uintptr_t)block >> 32),
                (unsigned)(uintptr_t)block);
    swapcontext(&failure->return_context, context);
}

bool failure_publish(struct failure *failure)
{
    struct failure *_Atomic *link = &first_failure;
    for (struct failure *found = NULL; !atomic_compare_exchange_strong(link, &found, failure); found = NULL)
        link = &found->next;
    return link == &first_failure;
}

struct failure *failure_first(void)
{
    return first_failure;
}

struct failure *failure_of_thread(pid_t tid)
{
    struct failure *failure = first_failure;
    while (failure && failure->tid != tid)
        failure = failure->next;
    return failure;
}

void failure_forget_all(void)
{
    first_failure = NULL;
}

void failure_park(void)
{
    for (;;)
        pause();
}

void failure_print(const char *format, ...)
{
    char text[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    size_t size = length < 0 ? 0 : (size_t)length < sizeof text ? (size_t)length : sizeof text - 1;
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(STDERR_FILENO, text + done, size - done));
        if (written <= 0)
            return;
        done += (size_t)written;
    }
}
