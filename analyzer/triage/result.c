#include "triage/result.h"

static const struct {
    const char *key;
    size_t offset;
} strings[] = {
#define STRING_MEMBER(name)                                                                                            \
    {                                                                                                                  \
#name, offsetof(struct triage_result, name)                                                                    \
    }
    STRING_MEMBER(path),     STRING_MEMBER(signature),    STRING_MEMBER(error),     STRING_MEMBER(finding),
    STRING_MEMBER(severity), STRING_MEMBER(cause),        STRING_MEMBER(work_item), STRING_MEMBER(folder),
    STRING_MEMBER(runtime),  STRING_MEMBER(platform),     STRING_MEMBER(producer),  STRING_MEMBER(log),
    STRING_MEMBER(log_file), STRING_MEMBER(crash_report), STRING_MEMBER(partial),
#undef STRING_MEMBER
};

json_t *skipped_to_json(const struct skipped_file *skipped)
{
    return json_pack("{so so sb}", "path", json_text(skipped->path), "reason", json_text(skipped->reason), "in_part",
                     skipped->in_part);
}

json_t *result_to_json(const struct triage_result *result)
{
    json_t *json = json_object();
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        json_object_set_new(json, strings[i].key,
                            json_text(*(const char *const *)((const char *)result + strings[i].offset)));
    json_object_set_new(json, "pid", json_id(result->pid));
    json_object_set_new(json, "has_dump", json_boolean(result->has_dump));
    json_object_set_new(json, "quality", json_integer((json_int_t)result->quality));
    json_object_set_new(json, "report", json_text(result->report));
    return json;
}

bool result_from_json(const json_t *json, struct arena *arena, struct triage_result *result)
{
    *result = (struct triage_result){
        .pid = (uint64_t)json_integer_value(json_object_get(json, "pid")),
        .quality = (uint64_t)json_integer_value(json_object_get(json, "quality")),
        .has_dump = !json_is_false(json_object_get(json, "has_dump")),
    };
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        const char *value = json_text_member(json, strings[i].key);
        *(const char **)((char *)result + strings[i].offset) = value ? arena_string(arena, value) : NULL;
    }
    if (!result->path || !result->signature == !result->error)
        return false;
    const char *report = json_text_member(json, "report");
    if (report)
        result->report = memcpy(allocate(strlen(report) + 1, 1), report, strlen(report) + 1);
    return true;
}
