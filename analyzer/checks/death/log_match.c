/*
 * The dump outranks the log. A log may hold earlier and later crashes, and a restarted container has the same pid each
 * time, so the records that cannot belong to this dump are dropped before any check reads them.
 */
#include "checks/death/death.h"
#include "target/death/abort_message.h"

/* The positions of the records that one run of the program printed. */
struct run {
    size_t first, last;
    const char *last_line; /* before its death, or NULL */
};

/* What the dump shows by itself. */
enum shown {
    SHOWN_NOTHING, /* a bare abort or trap, which only the log can explain */
    SHOWN_FAULT,
    SHOWN_EXCEPTION,
    SHOWN_FAIL_FAST,
    SHOWN_LIBRARY, /* the C library's words */
    SHOWN_NO_DEATH,
};

static enum shown judge_death(const struct death *death)
{
    if (death->check->analysis->abort_message)
        return SHOWN_LIBRARY;
    if (is_failing_fast(death))
        return SHOWN_FAIL_FAST;
    if (is_dying_of_exception(death))
        return SHOWN_EXCEPTION;
    return death_fault(death).name ? SHOWN_FAULT : SHOWN_NOTHING;
}

/* A fault in managed code ends in an abort, so an abort in the log fits that as well. */
static bool signal_fits(const struct log_death *logged, const struct death *death)
{
    return !death || !logged->signal || signal_is_fault(logged->signal) == signal_is_fault(death->crash.signal) ||
           (death->site && death_fault(death).name && !signal_is_fault(death->crash.signal));
}

/* The last run whose death fits the dump's. If that is the last in the log, what follows it may be this run too. */
static struct run choose_run(const struct console_log *log, uint64_t pid, const struct death *death, bool alive)
{
    uint64_t sought = 0;
    vector_each (logged, &log->deaths)
        sought = logged->pid == pid ? pid : sought;
    struct run chosen = {0};
    size_t first = 0;
    vector_each (logged, &log->deaths) {
        if (logged->pid != sought)
            continue;
        if (!alive && signal_fits(logged, death))
            chosen = (struct run){first, logged->position, logged->pid ? logged->last_line : NULL};
        first = logged->position;
    }
    return (struct run){chosen.last ? chosen.first : first, chosen.last && chosen.last < first ? chosen.last : SIZE_MAX,
                        chosen.last_line};
}

static bool words_fit(enum last_words_kind kind, enum shown shown)
{
    switch (shown) {
    case SHOWN_NOTHING:
        return true;
    case SHOWN_FAULT:
        return kind == LAST_WORDS_FATAL_ERROR || kind == LAST_WORDS_STACK_OVERFLOW ||
               kind == LAST_WORDS_UNHANDLED_EXCEPTION;
    case SHOWN_EXCEPTION:
        return kind == LAST_WORDS_UNHANDLED_EXCEPTION;
    case SHOWN_FAIL_FAST:
        return kind == LAST_WORDS_FAIL_FAST;
    default:
        return false;
    }
}

/* Only a run's last words tell of its death. Gives their position, or 0. */
static size_t filter_words(struct console_log *log, struct run run, enum shown shown, uint64_t pid)
{
    size_t kept = 0;
    vector_each (words, &log->last_words)
        if (words->position > run.first && words->position <= run.last && words_fit(words->kind, shown) &&
            (!pid || !words->pid || words->pid == pid))
            log->last_words.items[kept++] = *words;
    log->last_words.count = kept;
    return kept ? vector_last(&log->last_words)->position : 0;
}

static bool assert_fits(struct check *check, const struct log_assert *failed, enum shown shown, size_t last_words)
{
    /* An assert is fatal, so one before the words that the dump bears out belongs to an earlier run. */
    if (shown != SHOWN_NOTHING && shown != SHOWN_FAULT && failed->last_position < last_words)
        return false;
    if (failed->managed)
        return shown == SHOWN_FAIL_FAST || shown == SHOWN_NOTHING;
    return shown == SHOWN_NOTHING || shown == SHOWN_EXCEPTION || target_thread_with_id(check->target, failed->os_id);
}

static void read_abort_message(const struct death *death)
{
    struct analysis *analysis = death->check->analysis;
    if (strcmp(death->crash.signal, "SIGABRT") != 0 || death_fault(death).name || is_dying_of_exception(death))
        return;
    const char *message = analysis->abort_message = abort_message(analysis->target, death->stack, death->first);
    if (message)
        console_log_parse(&analysis->abort_text, (struct bytes){(const uint8_t *)message, strlen(message)});
}

void match_log_to_dump(struct check *check)
{
    struct console_log *log = &check->analysis->log;
    const struct dump *dump = check->target->dump;
    const struct crash *crash = target_crash(check->target);
    struct death death;
    bool dying = find_death(check, &death);
    if (dying)
        read_abort_message(&death);
    bool shows_all =
        dump->threads.count && !dump->truncated && (crash ? crash->from_outside : !dump->signal_unrecorded);
    enum shown shown = dying ? judge_death(&death) : shows_all ? SHOWN_NO_DEATH : SHOWN_NOTHING;
    struct run run = choose_run(log, dump->pid, dying ? &death : NULL, shown == SHOWN_NO_DEATH && !crash);
    size_t last_words = filter_words(log, run, shown, dump->pid), kept = 0;
    vector_each (failed, &log->asserts)
        if (failed->last_position > run.first && failed->position <= run.last &&
            assert_fits(check, failed, shown, last_words))
            log->asserts.items[kept++] = *failed;
    log->asserts.count = kept;
    log->last_line =
        shown == SHOWN_NOTHING && !kept && !last_words && run.last_line && *run.last_line ? run.last_line : NULL;
}
