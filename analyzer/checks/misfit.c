#include "checks/misfit.h"

enum {
    FEWEST_FOR_A_MAJORITY = 16,
    FAIR_SAMPLE = 192, /* fewer than the findings that a report keeps of one kind */
};

bool check_has_layout(struct check *check, const enum layout_key *keys, size_t count)
{
    if (check->analysis->finding_counts[FINDING_UNKNOWN_LAYOUT]) {
        check_skipped(check, "the layout does not fit the runtime");
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (!clr_has(check->clr, keys[i])) {
            check_skipped(check,
                          arena_format(&check->analysis->arena, "the layout lacks %s", layout_keys[keys[i]].name));
            return false;
        }
    }
    return true;
}

static void blame_layout(struct check *check, size_t first)
{
    struct analysis *analysis = check->analysis;
    while (analysis->findings.count > first) {
        struct finding *finding = analysis->findings.items[--analysis->findings.count];
        analysis->finding_counts[finding->kind]--;
        json_decref(finding->evidence);
        vector_free(&finding->details);
        vector_free(&finding->threads);
        map_free(&finding->named);
    }
    const struct image *image = check->target->runtime_image;
    struct finding *finding = add_finding(check, FINDING_UNKNOWN_LAYOUT,
                                          "the layout does not fit the runtime in %s: most of its %s would be damaged",
                                          image->name, check->result->noun);
    add_evidence(finding, "path", json_text(image->path));
    add_evidence(finding, "version", json_text(clr_version(check->clr)));
    add_detail(check, finding, "they were not checked; supply the library and its symbols with --search DIR");
    check_skipped(check, "the layout does not fit the runtime");
}

bool layout_is_to_blame(struct check *check, struct misfit_guard *guard, bool at_end)
{
    uint64_t examined = check->result->examined;
    if (guard->has_judged || (examined < FAIR_SAMPLE && !at_end))
        return guard->blames_layout;
    guard->has_judged = true;
    guard->blames_layout =
        examined >= FEWEST_FOR_A_MAJORITY && 2 * (check->analysis->findings.count - guard->first_finding) > examined;
    if (guard->blames_layout)
        blame_layout(check, guard->first_finding);
    return guard->blames_layout;
}
