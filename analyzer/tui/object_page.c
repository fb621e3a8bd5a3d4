/* Exceptions, objects, arrays and structs, with their fields. */
#include "clr/objects/field.h"
#include "clr/types/names.h"
#include "tui/address.h"
#include "tui/page.h"

enum {
    ELEMENTS_ON_A_PAGE = 500,
    WIDEST_FIELD_NAME = 32,
};

void build_exception(struct page *page, struct link link)
{
    const struct exception *exception = clr_exception(page->browser->clr, link.address);
    page_name(page, "exception");
    page_heading(page, "%s", exception && exception->type ? exception->type : "an exception of unknown type");
    if (exception && exception->message)
        page_fact(page, "message", (struct link){0}, "%s", exception->message);
    page_fact(page, "object", link_to(LINK_OBJECT, link.address), "0x%" PRIx64 "  and its fields", link.address);
    page_offer_start(page, START_LIKELY);
    if (!exception)
        return;
    page_fact(page, "HResult", (struct link){0}, "0x%08" PRIx32, exception->hresult);
    for (const struct exception *inner = exception->inner; inner; inner = inner->inner)
        page_fact(page, "caused by", link_to(LINK_EXCEPTION, inner->address), "%s%s%s", inner->type ? inner->type : "",
                  inner->message ? ": " : "", inner->message ? inner->message : "");
    page_heading(page, "%s", exception->count ? "Thrown at" : "It has no stack trace");
    add_trace_rows(page, exception);
}

static struct link value_link(struct browser *browser, struct value value)
{
    uint64_t bits = value_or_zero(browser->clr, value);
    if (value.element == ELEMENT_VALUE_TYPE && value.type && value.address)
        return (struct link){.kind = LINK_STRUCT, .address = value.address, .detail = value.type};
    if (value.element == ELEMENT_CLASS)
        return link_to(LINK_OBJECT, bits);
    return link_to(address_is_known(browser, bits) ? LINK_ADDRESS : LINK_NONE, bits);
}

static void add_value_row(struct page *page, const char *name, size_t name_width, struct value value)
{
    struct link link = value_link(page->browser, value);
    struct line *line = page_add(page, link);
    struct text text = {0};
    line_append(line, link.kind == LINK_NONE ? INK_PLAIN : INK_LINK, name);
    line_pad(line, line->width < name_width ? name_width + 2 : line->width + 2);
    value_append(page->browser->clr, value, &text);
    line_format(line, INK_PLAIN, "%s  ", text_string(&text));
    append_damage_warning(page->browser, link, line);
    text_free(&text);
}

static void add_field_rows(struct page *page, const char *heading, uint64_t method_table, enum field_storage storage,
                           uint64_t data)
{
    struct clr *clr = page->browser->clr;
    const struct field_list *fields = clr_fields(clr, method_table);
    size_t widest = 0, count = 0;
    vector_each (field, fields)
        if (field->storage == storage && field->name && strlen(field->name) <= WIDEST_FIELD_NAME)
            widest = strlen(field->name) > widest ? strlen(field->name) : widest;
    vector_each (field, fields) {
        if (field->storage != storage)
            continue;
        if (!count++)
            page_heading(page, "%s", heading);
        struct value value = field_value(clr, field, data);
        add_value_row(page,
                      field->name ? field->name : arena_format(&page->browser->arena, "0x%08" PRIx32, field->token),
                      widest, value);
        const char *type =
            value.element == ELEMENT_CLASS && value_or_zero(clr, value) ? NULL : field_type_name(clr, field);
        line_append(&vector_last(&page->rows)->line, INK_FAINT, type ? type : "");
        if (storage == FIELD_INSTANCE && vector_last(&page->rows)->line.link.kind != LINK_NONE)
            page_offer_start(page, START_LIKELY);
    }
}

void add_static_rows(struct page *page, uint64_t method_table)
{
    add_field_rows(page, "Static fields", method_table, FIELD_STATIC, 0);
}

static void add_element_rows(struct page *page, const struct array *array, uint64_t first)
{
    page_heading(page, "%" PRIu32 " element%s", array->count, array->count == 1 ? "" : "s");
    uint64_t index = first;
    for (; index < array->count && index < first + ELEMENTS_ON_A_PAGE; index++) {
        struct text name = {0};
        array_append_index(page->browser->clr, array, index, &name);
        add_value_row(page, text_string(&name), strlen("[000]"), array_element(array, index));
        page_offer_start(page, START_LIKELY);
        text_free(&name);
    }
    if (index < array->count)
        page_fact(page, "more", (struct link){.kind = LINK_OBJECT, .address = array->address, .detail = index},
                  "from element %" PRIu64 " on", index);
}

void build_object(struct page *page, struct link link)
{
    struct clr *clr = page->browser->clr;
    const char *type = object_type_name(clr, link.address), *string = clr_string(clr, link.address);
    page_name(page, "object");
    page_heading(page, "%s 0x%" PRIx64, type ? type : "no known type of object at", link.address);
    add_word_rows(page, page_label(page, "MethodTable", (struct link){0}), link.address, sizeof link.address);
    page_fact(page, "memory", link_to(LINK_MEMORY, link.address), "%" PRIu64 " bytes", object_size(clr, link.address));
    if (!type)
        return;
    if (object_is_exception(clr, link.address))
        page_fact(page, "exception", link_to(LINK_EXCEPTION, link.address), "its stack trace and causes");
    if (string)
        page_fact(page, "text", (struct link){0}, "%s", string);
    struct array array;
    if (!string && array_read(clr, link.address, &array))
        add_element_rows(page, &array, link.detail);
    else
        add_field_rows(page, "Fields", object_method_table(clr, link.address), FIELD_INSTANCE,
                       object_data(link.address));
}

void build_struct(struct page *page, struct link link)
{
    const char *type = clr_type_name(page->browser->clr, link.detail);
    page_name(page, "struct");
    page_heading(page, "%s at 0x%" PRIx64, type ? type : "a struct", link.address);
    page_pointer(page, "MethodTable", LINK_METHOD_TABLE, link.detail);
    add_field_rows(page, "Fields", link.detail, FIELD_INSTANCE, link.address);
}
