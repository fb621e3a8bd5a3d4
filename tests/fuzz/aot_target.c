/* NativeAOT's metadata, and the tables that lead into it. */
#include "metadata/native_format.h"
#include "targets.h"

enum {
    RECORDS_TRIED = 256,
};

static void name_type(const struct native_metadata *metadata, struct native_handle type, struct text *name)
{
    text_truncate(name, 0);
    native_append_type_name(metadata, type, name);
    native_type_may_be(metadata, type, text_string(name));
    native_append_assembly_name(metadata, type, name);
}

static void name_method(const struct native_metadata *metadata, const struct native_method *method, struct text *name)
{
    name_type(metadata, method->owner, name);
    native_append_method_name(metadata, method, name);
}

/* The input has a byte for the release; the stack trace table and a hash table, each after its size; then records. */
void fuzz_aot_metadata(struct bytes input)
{
    struct cursor parts = cursor_at(input, 0);
    struct native_metadata metadata = {.kind_bits = cursor_u8(&parts) % 2 ? 7 : 8};
    struct bytes trace = cursor_bytes(&parts, cursor_u16(&parts));
    struct native_table_walk walk = native_table_start(cursor_bytes(&parts, cursor_u16(&parts)));
    metadata.records = cursor_bytes(&parts, cursor_left(&parts));

    native_method_list methods = {0};
    struct text name = {0};
    native_stack_trace_methods(&metadata, trace, LOADED_AT, &methods);
    for (size_t i = 0; i < methods.count && i < RECORDS_TRIED; i++)
        name_method(&metadata, &methods.items[i], &name);
    struct cursor entry;
    for (size_t i = 0; i < RECORDS_TRIED && native_table_next(&walk, &entry); i++) {
        native_unsigned(&entry);
        struct native_method method = {.owner = native_token(&metadata, native_unsigned(&entry))};
        name_type(&metadata, method.owner, &name);
        if (native_method_read(&metadata, native_unsigned(&entry), &method))
            name_method(&metadata, &method, &name);
    }
    text_free(&name);
    vector_free(&methods);
}
