#include "layout/descriptor.h"

#include <jansson.h>

#include "base/budgets.h"
#include "image/symbols.h"

/* struct ContractDescriptor */
enum {
    JSON_SIZE_OFFSET = 12,
    JSON_POINTER_OFFSET = 16,
    POINTER_COUNT_OFFSET = 24,
    POINTERS_OFFSET = 32,
    HEADER_SIZE = 40,
};

struct descriptor {
    struct layout described;
};

struct document {
    struct process *process;
    struct image *image;
    json_t *json;
    uint64_t pointers, pointer_count;
};

static bool read_constant_data(struct process *process, struct image *image, uint64_t address, void *buffer,
                               size_t size)
{
    struct bytes bytes = bytes_slice(dump_view(process->dump, address), 0, size);
    if (!bytes.data)
        bytes = bytes_slice(image_file_view(process, image, address), 0, size);
    if (bytes.data)
        memcpy(buffer, bytes.data, size);
    return bytes.data;
}

static uint64_t read_relocated(struct process *process, struct image *image, uint64_t address)
{
    struct bytes saved = bytes_slice(dump_view(process->dump, address), 0, 8);
    return saved.data ? bytes_u64(saved, 0) : image_file_pointer(process, image, address);
}

/* A value may stand alone, or as [value, type]. */
static json_t *without_type(json_t *value)
{
    return json_array_size(value) == 2 ? json_array_get(value, 0) : value;
}

static bool read_number(const json_t *json, uint64_t *value)
{
    if (json_is_integer(json))
        *value = (uint64_t)json_integer_value(json);
    else if (json_is_string(json))
        *value = strtoull(json_string_value(json), NULL, 0);
    return json_is_integer(json) || json_is_string(json);
}

static bool look_up_member(const struct document *document, const char *name, uint64_t *value)
{
    const char *dot = strchr(name, '.');
    json_t *type = json_object_getn(json_object_get(document->json, "types"), name, (size_t)(dot - name));
    return read_number(without_type(json_object_get(type, dot + 1)), value);
}

static bool look_up_global(const struct document *document, const char *name, uint64_t *value)
{
    json_t *global = without_type(json_object_get(json_object_get(document->json, "globals"), name));
    if (!json_is_array(global))
        return read_number(global, value);
    uint64_t index;
    if (!read_number(json_array_get(global, 0), &index) || index >= document->pointer_count)
        return false;
    *value = read_relocated(document->process, document->image, document->pointers + index * 8);
    return *value;
}

static bool is_offset(enum layout_key key)
{
    return layout_keys[key].kind == KEY_MEMBER || layout_keys[key].kind == KEY_SIZE;
}

static bool look_up(const struct document *document, enum layout_key key, uint64_t *value)
{
    const char *name = layout_keys[key].contract;
    if (!name)
        return false;
    return is_offset(key) ? look_up_member(document, name, value) : look_up_global(document, name, value);
}

/* Also releases the document's JSON. */
static struct descriptor *resolve(const struct document *document)
{
    struct descriptor *descriptor = allocate(1, sizeof *descriptor);
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++) {
        uint64_t value;
        if (look_up(document, key, &value))
            layout_set(&descriptor->described, key, value);
    }
    json_decref(document->json);
    return descriptor;
}

struct descriptor *descriptor_read(struct process *process, struct image *image)
{
    uint64_t address = image_symbol_address(process, image, "DotNetRuntimeContractDescriptor");
    uint8_t raw[HEADER_SIZE];
    struct bytes header = {raw, sizeof raw};
    if (!address || !read_constant_data(process, image, address, raw, sizeof raw) ||
        !bytes_start_with(header, "DNCCDAC", sizeof "DNCCDAC"))
        return NULL;
    size_t size = bytes_u32(header, JSON_SIZE_OFFSET);
    if (size > MAX_DESCRIPTOR_SIZE)
        return NULL;
    char *text = allocate(size, 1);
    json_t *json = NULL;
    if (read_constant_data(process, image, read_relocated(process, image, address + JSON_POINTER_OFFSET), text, size))
        json = json_loadb(text, size, JSON_DISABLE_EOF_CHECK, NULL);
    free(text);
    if (!json)
        return NULL;
    return resolve(&(struct document){process, image, json, read_relocated(process, image, address + POINTERS_OFFSET),
                                      bytes_u32(header, POINTER_COUNT_OFFSET)});
}

struct descriptor *descriptor_parse(struct bytes text)
{
    size_t size = text.size < MAX_DESCRIPTOR_SIZE ? text.size : MAX_DESCRIPTOR_SIZE;
    json_t *json = json_loadb((const char *)text.data, size, JSON_DISABLE_EOF_CHECK, NULL);
    if (!json_object_get(json_object_get(json, "types"), "ThreadStore")) {
        json_decref(json);
        return NULL;
    }
    return resolve(&(struct document){.json = json});
}

void descriptor_free(struct descriptor *descriptor)
{
    free(descriptor);
}

const struct layout *descriptor_facts(const struct descriptor *descriptor)
{
    return &descriptor->described;
}

static bool contradicts(const struct descriptor *descriptor, const struct layout *layout, enum layout_key key)
{
    return layout->has[key] && descriptor->described.has[key] && descriptor->described.value[key] != layout->value[key];
}

unsigned descriptor_disagreements(const struct descriptor *descriptor, const struct layout *layout)
{
    unsigned count = 0;
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        count += is_offset(key) && contradicts(descriptor, layout, key);
    return count;
}

/* When a member has moved, the others of its type may have too. When a global has, so may all of g_dacTable. */
static bool moves_with(enum layout_key key, enum layout_key moved)
{
    const struct layout_key_info *one = &layout_keys[key], *other = &layout_keys[moved];
    if (one->kind != other->kind)
        return false;
    return one->kind == KEY_GLOBAL || (one->kind == KEY_MEMBER && strcmp(one->subject, other->subject) == 0);
}

void descriptor_apply(const struct descriptor *descriptor, struct layout *layout)
{
    const struct layout before = *layout;
    for (enum layout_key moved = 0; moved < LAYOUT_KEY_COUNT; moved++)
        if (contradicts(descriptor, &before, moved))
            for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
                if (moves_with(key, moved))
                    layout_drop(layout, key);
    for (enum layout_key key = 0; key < LAYOUT_KEY_COUNT; key++)
        if (descriptor->described.has[key])
            layout_set(layout, key, descriptor->described.value[key]);
    layout->source = LAYOUT_DESCRIPTOR;
}
