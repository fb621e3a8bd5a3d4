/* Lists of threads, and the choice of the current one. */
#include "clr/objects/object.h"
#include "sos/marks.h"
#include "sos/table.h"
#include "target/thread_facts.h"

static const struct sos_column THREAD_COLUMNS[] = {
    {"DBG", "index", 4},
    {"ID", "managed_id", 4},
    {"OSID", "os_id", 8},
    {"ThreadOBJ", "address", -16},
    {"State", "state", 8},
    {"GC Mode", "gc_mode", -11},
    {"GC Alloc Context", NULL, -33},
    {"Domain", "domain", -16},
    {"Count", NULL, -5},
    {"Apt", NULL, -3},
    {"Exception", NULL, 0},
};

static void print_roles(struct sos *sos, const struct clr_thread *thread)
{
    static const struct {
        enum thread_duty duty;
        const char *name;
    } ROLES[] = {
        {DUTY_FINALIZER, "Finalizer"},
        {DUTY_SUSPENDER, "GC"},
        {DUTY_POOL_WORKER, "Threadpool Worker"},
        {DUTY_COMPLETION_PORT, "Threadpool Completion Port"},
    };
    sos_begin_list(sos, "roles");
    for (size_t i = 0; i < COUNT_OF(ROLES); i++) {
        if (thread_duties(sos->target, thread) & ROLES[i].duty) {
            sos_show(sos, "(", NULL, as_string(ROLES[i].name));
            sos_text(sos, ") ");
        }
    }
    sos_end(sos);
}

static void print_last_thrown(struct sos *sos, const struct clr_thread *thread)
{
    uint64_t object = clr_thread_last_thrown(sos->clr, thread);
    if (!object) {
        sos_put(sos, "exception", as_unknown(NULL));
        return;
    }
    address_list nested = clr_thread_nested_exceptions(sos->clr, thread);
    sos_begin_object(sos, "exception");
    sos_show(sos, "", "type", as_name(object_type_name(sos->clr, object)));
    sos_show(sos, " ", "address", as_pointer(object));
    sos_show(sos, "", "nested", shown_as(as_boolean(nested.count != 0), nested.count ? " (nested exceptions)" : ""));
    sos_end(sos);
    vector_free(&nested);
}

static struct sos_value as_thread_index(struct sos *sos, const struct thread *thread)
{
    return thread && thread->os ? as_number(thread_index(sos, thread)) : as_unknown("XXXX");
}

static struct sos_value in_store(struct sos *sos, const struct clr_thread *thread)
{
    struct thread *joined = target_thread_at(sos->target, thread->address);
    bool orphan = joined && thread_is_orphan(sos->target, joined);
    return marked(shown_as(as_boolean(thread->in_list), ""), orphan ? "ORPHAN: not in the thread store's list"
                                                             : thread->in_list ? NULL
                                                                               : "not in the thread store's list");
}

static void print_managed_thread(struct sos *sos, const struct clr_thread *thread)
{
    uint64_t domain = domain_details(sos->clr).app_domain;
    const struct thread *joined = target_thread_at(sos->target, thread->address);
    const char *context =
        arena_format(&sos->arena, "%016" PRIX64 ":%016" PRIX64, thread->allocation_pointer, thread->allocation_limit);
    sos_begin_row(sos, THREAD_COLUMNS, as_thread_index(sos, joined), as_number(thread->managed_id),
                  as_hex_id(thread->os_id, 0), as_upper_pointer(thread->address), as_hex(thread->state, 0),
                  as_string(thread->cooperative ? "Cooperative" : "Preemptive"), as_string(context),
                  domain ? as_upper_pointer(domain) : as_name(NULL), as_string("-00001"), as_string("Ukn"),
                  as_string(""));
    sos_put(sos, "allocation_pointer", as_pointer(thread->allocation_pointer));
    sos_put(sos, "allocation_limit", as_pointer(thread->allocation_limit));
    sos_put(sos, "name", as_string(clr_thread_name(sos->clr, thread)));
    print_roles(sos, thread);
    print_last_thrown(sos, thread);
    sos_field(sos, "", "in_thread_store", in_store(sos, thread));
    sos_end(sos);
}

static void print_counts(struct sos *sos, const struct thread_store *store)
{
    const char *problem = NULL;
    if (store->ending != LIST_ABSENT && store->recorded_count != store->listed_count)
        problem = arena_format(&sos->arena, "the list holds %zu", store->listed_count);
    struct thread_store_details details = thread_store_details(sos->clr, store->address);
    sos_field(sos, "ThreadCount:      ", "thread_count", marked(as_number(store->recorded_count), problem));
    sos_field(sos, "UnstartedThread:  ", "unstarted", as_stored_number(details.unstarted));
    sos_field(sos, "BackgroundThread: ", "background", as_stored_number(details.background));
    sos_field(sos, "PendingThread:    ", "pending", as_stored_number(details.pending));
    sos_field(sos, "DeadThread:       ", "dead", as_stored_number(details.dead));
}

static void warn_of_ending(struct sos *sos, const struct thread_store *store)
{
    static const char *const endings[] = {
        [LIST_LOOPS] = "loops back",
        [LIST_BROKEN] = "leads to what is no Thread",
        [LIST_ABSENT] = "leads to memory that the dump lacks",
    };
    if (store->ending != LIST_ENDS)
        sos_warn(sos, "The list %s: the link at %016" PRIx64 " holds %016" PRIx64 ".", endings[store->ending],
                 store->last_link, store->last_link_value);
}

static bool clrthreads(struct sos *sos)
{
    bool live = false;
    const struct sos_option options[] = {
        {"live", .given = &live},
        {"special", .lacking = "Special threads are not listed apart; threads lists every OS thread."}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0))
        return false;
    const struct thread_store *store = clr_thread_store(sos->clr);
    print_counts(sos, store);
    sos_line(sos, "Hosted Runtime:   no");
    sos_line(sos, "%114s", "Lock  ");
    sos_table(sos, "threads", THREAD_COLUMNS);
    vector_each (thread, store)
        if (!sos_stopped(sos) && (!live || clr_thread_is_live(thread)))
            print_managed_thread(sos, thread);
    sos_end(sos);
    warn_of_ending(sos, store);
    return true;
}

static void print_thread_pointer(struct sos *sos, const char *label, const char *key, uint64_t address,
                                 const char *problem)
{
    const struct thread *thread = target_thread_at(sos->target, address);
    sos_show(sos, label, key, marked(as_pointer(address), problem));
    if (thread)
        sos_text(sos, " (OS id 0x%" PRIx64 ")", thread->os_id);
    sos_end_line(sos);
}

static bool threadstore(struct sos *sos)
{
    static const struct sos_column columns[] = {
        {"DBG", "index", 4},
        {"ID", "managed_id", 4},
        {"OSID", "os_id", 8},
        {"ThreadOBJ", "address", -16},
        {"Next link", "next_link", -16},
        {"Dispenser", "in_dispenser", -9},
        {"List", "in_thread_store", -5},
    };
    if (!sos_parse(sos, NULL, 0, 0, 0))
        return false;
    const struct thread_store *store = clr_thread_store(sos->clr);
    struct thread_store_details details = thread_store_details(sos->clr, store->address);
    sos_field(sos, "ThreadStore:      ", "address", as_pointer(store->address));
    print_counts(sos, store);
    sos_field(sos, "Lock owner OS id: ", "lock_owner_os_id", as_hex_id(store->lock_owner_os_id, 0));
    sos_field(sos, "Lock recursion:   ", "lock_recursion", as_number(store->lock_recursion));
    sos_field(sos, "Holder OS id:     ", "holder_os_id", as_hex_id(store->holder_os_id, 0));
    print_thread_pointer(sos, "Holding Thread:   ", "holder", store->holder,
                         as_stored_pointer(sos, details.holder).problem);
    print_thread_pointer(sos, "Suspending:       ", "suspender", store->suspender, NULL);
    print_thread_pointer(sos, "Finalizer:        ", "finalizer", store->finalizer, NULL);
    sos_field(sos, "First link:       ", "first_link", as_stored_pointer(sos, details.first_link));
    sos_field(sos, "Last link:        ", "last_link", as_pointer(store->tail));
    sos_table(sos, "threads", columns);
    vector_each (thread, store) {
        if (sos_stopped(sos))
            break;
        sos_row(sos, columns, as_thread_index(sos, target_thread_at(sos->target, thread->address)),
                as_number(thread->managed_id), as_hex_id(thread->os_id, 0), as_pointer(thread->address),
                as_stored_pointer(sos, thread_link(sos->clr, thread->address)),
                store->has_dispenser ? as_boolean(thread->in_dispenser) : as_unknown("?"),
                shown_as(in_store(sos, thread), NULL));
    }
    sos_end(sos);
    warn_of_ending(sos, store);
    return true;
}

static void print_os_thread(struct sos *sos, const struct thread *thread, bool verbose)
{
    const struct arch *arch = sos->target->dump->arch;
    const char *name = thread_name(sos->target, thread);
    sos_begin_object(sos, NULL);
    sos_show(sos, "", "current", shown_as(as_boolean(thread == sos->thread), thread == sos->thread ? "*" : " "));
    sos_show(sos, "", "index", as_number(thread_index(sos, thread)));
    sos_text(sos, " 0x%04" PRIX64, thread->os_id);
    sos_show(sos, " (", "os_id", as_number(thread->os_id));
    sos_field(sos, name ? ") " : ")", "name", as_string(name));
    if (verbose) {
        const struct registers *registers = &thread->os->registers;
        sos_field(sos, "    IP  0x", "ip", as_upper_pointer(registers->pc));
        sos_field(sos, "    SP  0x", "sp", as_upper_pointer(registers->value[arch->sp]));
        sos_field(sos, "    FP  0x", "fp", as_upper_pointer(registers->value[arch->fp]));
    }
    sos_end(sos);
}

/* An index if it can be one; else an OS id in decimal, or in hex as clrthreads prints it. */
static struct thread *thread_named(struct sos *sos, const char *word, bool is_os_id)
{
    struct target *target = sos->target;
    struct thread *thread = NULL;
    uint64_t number;
    if (sos_number(sos, word, &number)) {
        if (!is_os_id && !starts_with(word, "0x") && number < target->os_thread_count)
            return &target->threads.items[number];
        thread = target_thread_with_id(target, number);
    }
    return !thread && sos_address(sos, word, &number) ? target_thread_with_id(target, number) : thread;
}

static bool threads(struct sos *sos)
{
    bool is_os_id = false, verbose = false;
    const struct sos_option options[] = {{"t tid", .given = &is_os_id}, {"v verbose", .given = &verbose}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 1))
        return false;
    if (!sos->operands.count) {
        sos_begin_list(sos, "threads");
        for (size_t i = 0; i < sos->target->os_thread_count && !sos_stopped(sos); i++)
            print_os_thread(sos, &sos->target->threads.items[i], verbose);
        return true;
    }
    struct thread *thread = thread_named(sos, sos->operands.items[0], is_os_id);
    if (!thread)
        return sos_fail(sos, "no thread has the index or OS id %s; threads lists them", sos->operands.items[0]);
    sos->thread = thread;
    sos_put(sos, "index", as_number(thread_index(sos, thread)));
    sos_put(sos, "os_id", as_number(thread->os_id));
    return true;
}

static bool threadstate(struct sos *sos)
{
    // clang-format off
    static const char *const bits[32] = {
        "Thread Abort Requested", "GC Suspend Pending", "User Suspend Pending", "Debug Suspend Pending",
        "GC On Transitions", "Legal to Join", "Yield Requested", "Hijacked by the GC",
        "Blocking GC for Stack Overflow", "Background", "Unstarted", "Dead",
        "CLR Owns", "CoInitialized", "In Single Threaded Apartment", "In Multi Threaded Apartment",
        "Reported Dead", "Fully initialized", "Task Reset", "Sync Suspended",
        "Debug Will Sync", "Stack Crawl Needed", "Suspend Unstarted", "Aborted",
        "Thread Pool Worker Thread", "Interruptible", "Interrupted", "Completion Port Thread",
        "Abort Initiated", "Finalized", "Failed to Start", "Detached",
    };
    // clang-format on
    if (!sos_parse(sos, NULL, 0, 0, 1))
        return false;
    const struct clr_thread *current = sos->thread ? sos->thread->managed : NULL;
    uint64_t state = current ? current->state : 0;
    if (sos->operands.count ? !sos_address(sos, sos->operands.items[0], &state)
                            : !current && !sos_fail(sos, "the current thread is unmanaged; name a state"))
        return false;
    sos_begin_list(sos, "states");
    for (size_t bit = 0; bit < COUNT_OF(bits); bit++)
        if (state >> bit & 1)
            sos_field(sos, "    ", NULL, as_string(bits[bit]));
    if (!(uint32_t)state)
        sos_line(sos, "    No thread states are set");
    return true;
}

static bool registers(struct sos *sos)
{
    const struct sos_option options[] = {{"v verbose", .lacking = "Only the general registers are shown."}};
    if (!sos_parse(sos, options, COUNT_OF(options), 0, 0) || !need_os_thread(sos))
        return false;
    const struct arch *arch = sos->target->dump->arch;
    const struct registers *values = &sos->thread->os->registers;
    sos_begin_object(sos, "registers");
    for (unsigned i = 0; i <= arch->register_count; i++) {
        bool is_pc = i == arch->register_count;
        const char *name = is_pc ? arch->pc_name : arch->register_names[i];
        if (is_pc || register_known(values, i)) {
            sos_text(sos, "%s", name);
            sos_field(sos, " = 0x", name, as_upper_pointer(is_pc ? values->pc : values->value[i]));
        }
    }
    return true;
}

static const struct sos_command COMMANDS[] = {
    {"clrthreads", NULL, clrthreads, "[-live]", "List the runtime's Threads, orphans included.",
     "-live leaves out those that have not started or have died.\n"
     "A Thread that the store's list has lost comes last, and is marked ORPHAN.",
     false},
    {"threads", "setthread ~", threads, "[-t] [-v] [THREAD]", "List the OS threads, or choose the current one.",
     "THREAD is an index, else an OS id in decimal or hex. -t says that it is an OS id.\n"
     "-v adds each thread's IP, SP and FP to the list.",
     true},
    {"threadstate", NULL, threadstate, "[STATE]", "Spell out a State of clrthreads, or the current thread's.", NULL,
     true},
    {"threadstore", NULL, threadstore, "", "Show the thread store: its lock, its counts and its links.",
     "List and Dispenser say by which of the two routes each Thread was found.", false},
    {"registers", "r", registers, "", "Show the current thread's general registers.", NULL, true},
};

const struct sos_group sos_thread_commands = {"Threads", COMMANDS, COUNT_OF(COMMANDS)};
