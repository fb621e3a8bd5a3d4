#include "report/report.h"

/* What has no name is described as "the type at 0x7f12...", and that address differs from run to run. */
static const char *mask_addresses(const char *subject, struct arena *arena)
{
    static const char PLACE[] = " at 0x";
    struct text text = {0};
    for (const char *place; (place = strstr(subject, PLACE));) {
        text_format(&text, "%.*s at ADDRESS", (int)(place - subject), subject);
        subject = place + strlen(PLACE);
        subject += strspn(subject, "0123456789abcdefABCDEF");
    }
    text_append(&text, subject);
    return text_finish(&text, arena);
}

const char *spell_signature(const char *id, const char *subject, struct arena *arena)
{
    struct text text = {0};
    text_append(&text, id);
    if (subject) {
        text_append(&text, " | ");
        text_append_escaped(&text, mask_addresses(subject, arena));
    }
    return text_finish(&text, arena);
}

const char *report_signature(struct analysis *analysis)
{
    const struct finding *lead = analysis->findings.count ? analysis->findings.items[0] : NULL;
    if (!lead || (lead->severity != SEVERITY_ERROR && !finding_is_hang(lead)))
        return "no-finding";
    /* This warning was the signature before its cycle could be proved, and users have filed it. */
    const struct finding *blocked = analysis_find(analysis, FINDING_CONSTRUCTOR_BLOCKED);
    if (blocked && lead->kind == FINDING_CONSTRUCTOR_DEADLOCK)
        return arena_format(&analysis->arena, "%s | %s",
                            spell_signature(blocked->id, blocked->subject, &analysis->arena), lead->id);
    /* Where no holder is to blame, the cause is the request, which the exception names. */
    if (lead->kind == FINDING_MEMORY_EXHAUSTED && !lead->subject && analysis->findings.count > 1)
        lead = analysis->findings.items[1];
    /* A stray write hits another victim each time, but the assert that catches it stays the same. */
    const struct finding *failed = analysis_find(analysis, FINDING_ASSERT);
    const char *subject = failed ? failed->subject : lead->subject;
    return spell_signature(lead->id, subject, &analysis->arena);
}

const char *assert_signature(const struct log_assert *failed, struct arena *arena)
{
    return spell_signature("crash.assert", assert_subject(failed, arena), arena);
}

const struct finding *vaguer_finding(const struct analysis *analysis)
{
    const struct finding *lead = analysis->findings.count ? analysis->findings.items[0] : NULL;
    if (!lead || (lead->kind != FINDING_TIMEOUT &&
                  (lead->kind < FINDING_MAPPED_FILE || lead->kind > FINDING_COLLECTED_DELEGATE)))
        return NULL;
    vector_each (finding, &analysis->findings)
        if ((*finding)->kind == FINDING_FAIL_FAST || (*finding)->kind == FINDING_FAULT ||
            (*finding)->kind == FINDING_SIGNAL)
            return *finding;
    return NULL;
}
