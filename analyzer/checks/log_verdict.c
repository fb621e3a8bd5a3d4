#include "checks/log_verdict.h"

#include "base/budgets.h"
#include "checks/check.h"

static const char *join(const char *first, const char *between, const char *second, struct arena *arena)
{
    if (!second || !*second)
        return first;
    return first ? arena_format(arena, "%s%s%s", first, between, second) : arena_string(arena, second);
}

static struct log_verdict judge_words(const struct last_words *words, struct arena *arena)
{
    const char *message = words->message, *delegate = collected_delegate_type(message, arena);
    switch (words->kind) {
    case LAST_WORDS_STACK_OVERFLOW:
        return (struct log_verdict){finding_id(FINDING_STACK_OVERFLOW), join(NULL, "", message, arena),
                                    join("stack overflow", " in ", message, arena), words->pid};
    case LAST_WORDS_UNHANDLED_EXCEPTION:
        return (struct log_verdict){
            finding_id(FINDING_UNHANDLED_EXCEPTION),
            join(arena_format(arena, "%.*s", (int)strcspn(message, ": \n"), message), " | ", words->method, arena),
            arena_string(arena, message), words->pid};
    case LAST_WORDS_NATIVE_HEAP:
        return (struct log_verdict){finding_id(FINDING_NATIVE_HEAP), mask_numbers(message, arena),
                                    join("the malloc heap is corrupt", ": ", message, arena), words->pid};
    case LAST_WORDS_CPP_EXCEPTION:
        return (struct log_verdict){finding_id(FINDING_CPP_EXCEPTION), arena_string(arena, words->type),
                                    join(join("uncaught C++ exception", " ", words->type, arena), ": ", message, arena),
                                    words->pid};
    case LAST_WORDS_STACK_SMASHED:
        return (struct log_verdict){finding_id(FINDING_STACK_SMASHED), NULL, arena_string(arena, message), words->pid};
    case LAST_WORDS_FAIL_FAST:
    case LAST_WORDS_FATAL_ERROR:
        break;
    }
    const char *first_line = arena_format(arena, "%.*s", (int)strcspn(message, "\n"), message);
    return (struct log_verdict){
        finding_id(delegate ? FINDING_COLLECTED_DELEGATE : FINDING_FAIL_FAST),
        delegate ? delegate : join(NULL, "", words->method ? words->method : mask_numbers(first_line, arena), arena),
        join("the process failed fast", ": ", message, arena), words->pid};
}

log_verdicts judge_log_alone(const struct console_log *log, bool ends_in_death, struct arena *arena)
{
    log_verdicts verdicts = {0};
    struct map asserted = {0};
    vector_each (failed, &log->asserts)
        map_add(&asserted, failed->pid + 1);
    size_t death = 0;
    vector_each (words, &log->last_words) {
        bool is_last = words == vector_last(&log->last_words);
        while (death < log->deaths.count && log->deaths.items[death].position < words->position)
            death++;
        bool fatal = death < log->deaths.count ? is_last || words[1].position > log->deaths.items[death].position
                                               : is_last && ends_in_death;
        if (fatal && !map_has(&asserted, words->pid + 1) && verdicts.count < MAX_LOG_RESULTS)
            vector_push(&verdicts, judge_words(words, arena));
    }
    map_free(&asserted);
    return verdicts;
}
