/* The page is page.html, followed by the JSON that its script draws. */
#include "base/json.h"
#include "report/memory/memory.h"

enum {
    LEAST_SHARE = 10000, /* a branch is drawn if it retains one part in so many of the live heap */
};

extern const char memory_page[];

static json_t *branch_json(const struct memory_usage *usage, uint32_t index)
{
    const struct branch *branches = usage->branches.items, *branch = &branches[index];
    const struct kind_facts *facts = kind_facts(usage->ownership, branch->step.kind);
    json_t *children = json_array();
    for (uint32_t child = branch->first_child; child && branches[child].retained > branches->retained / LEAST_SHARE;
         child = branches[child].next_sibling)
        json_array_append_new(children, branch_json(usage, child));
    struct text name = {0};
    branch_append_name(usage->ownership, branch, &name);
    json_t *json =
        json_pack("{s:o, s:I, s:I, s:I, s:b, s:b, s:b, s:o}", "name", json_text(text_string(&name)), "count",
                  (json_int_t)branch->count, "objects", (json_int_t)branch->objects, "retained",
                  (json_int_t)branch->retained, "shared", branch->shared, "root", facts->label != NULL, "application",
                  facts->origin == ORIGIN_APPLICATION && !facts->is_container, "children", children);
    text_free(&name);
    return json;
}

void memory_html(const struct memory_usage *usage, const struct analysis *verdicts, struct text *output)
{
    struct text summary = {0};
    report_summary(usage->target, &summary);
    json_t *data = memory_json(usage, verdicts);
    json_object_set_new(data, "summary", json_text(text_string(&summary)));
    json_object_set_new(data, "tree", usage->ownership ? branch_json(usage, 0) : json_null());
    char *json = json_dumps(data, JSON_COMPACT | JSON_ENSURE_ASCII);
    text_format(output, "%s<script id=\"data\" type=\"application/json\">", memory_page);
    /* Without "<", nothing in a name can end the script. */
    for (const char *at = json; at && *at; at++)
        text_append_bytes(output, *at == '<' ? "\\u003c" : at, *at == '<' ? strlen("\\u003c") : 1);
    text_append(output, "</script>\n</html>\n");
    free(json);
    json_decref(data);
    text_free(&summary);
}
