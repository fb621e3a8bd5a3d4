#include "runtime_shape.h"

const struct runtime_shape NET_5 = {
    .major = 5,
    .store = {.lock_owner = 32, .list = 160, .holder = 240},
    .id_table = 160,
    .thread = {.state = 8,
               .id = 32,
               .allocation_context = 88,
               .locals = ABSENT,
               .link = 240,
               .stack_base = 256,
               .os_id = 432,
               .last_thrown = 472},
    .call_site = 32,
    .assembly_list = 2512,
    .file_image = 8,
    .listed_module = 32,
    .module = {.name = 8, .file = 16, .type_map = 664, .method_map = 728},
    .table = {.debug_name = ABSENT, .parent = 16, .module = 24, .ee_class = 40, .size = 64, .row_shift = 16},
    .ee_class =
        {.debug_name = ABSENT, .table = 16, .fields = 24, .chunks = 32, .element_type = 48, .field_counts = ABSENT},
    .field_size = 16,
    .method = {.debug_names = ABSENT,
               .token = 0,
               .code_data = ABSENT,
               .size = 8,
               .remainder_bits = 14,
               .stable_precode_flags = 0x3000000},
    .stub_page = ABSENT,
    .range = {.flags = 40, .code_heap = 48, .next = 24},
    .sync_table_end = 180,
    .hresult = 116,
    .global = {.code_ranges = 0,
               .store = 17,
               .finalizer = 32,
               .heap_type = 34,
               .gc = 35,
               .domain = 36,
               .dispenser = 52,
               .object = 54,
               .string = 57,
               .exception = 62,
               .free_object = 69,
               .sync_table = 93,
               .sync_cache = 94,
               .call_frame = 22},
};

const struct runtime_shape NET_8 = {
    .major = 8,
    .store = {.lock_owner = 32, .list = 160, .holder = 216},
    .id_table = 160,
    .thread = {.state = 8,
               .id = 32,
               .allocation_context = 88,
               .locals = ABSENT,
               .link = 232,
               .stack_base = 248,
               .os_id = 424,
               .last_thrown = 464},
    .call_site = 32,
    .assembly_list = 2544,
    .file_image = 8,
    .listed_module = 24,
    .module = {.name = 264, .file = 272, .type_map = 752, .method_map = 784},
    .table = {.debug_name = ABSENT, .parent = 16, .module = 24, .ee_class = 40, .size = 64, .row_shift = 16},
    .ee_class =
        {.debug_name = ABSENT, .table = 16, .fields = 24, .chunks = 32, .element_type = 48, .field_counts = ABSENT},
    .field_size = 16,
    .method = {.debug_names = ABSENT,
               .token = 0,
               .code_data = ABSENT,
               .size = 8,
               .remainder_bits = 12,
               .stable_precode_flags = 0x3000},
    .stub_page = 16384,
    .range = {.flags = 16, .code_heap = 40, .next = ABSENT},
    .sync_table_end = 180,
    .hresult = 116,
    .global = {.code_ranges = 0,
               .store = 16,
               .finalizer = 17,
               .heap_type = 19,
               .gc = 20,
               .domain = 21,
               .dispenser = 38,
               .object = 40,
               .string = 43,
               .exception = 47,
               .free_object = 54,
               .sync_table = 79,
               .sync_cache = 80,
               .call_frame = 22},
};

const struct runtime_shape NET_10 = {
    .major = 10,
    .store = {.lock_owner = 24, .list = 88, .holder = 144},
    .id_table = 88,
    .thread = {.state = 0,
               .id = 16,
               .allocation_context = ABSENT,
               .locals = 32,
               .link = 112,
               .stack_base = 120,
               .os_id = 296,
               .last_thrown = 336},
    .call_site = 24,
    .assembly_list = 576,
    .file_image = 8,
    .listed_module = ABSENT,
    .module = {.name = 192, .file = 216, .type_map = 416, .method_map = 448},
    .table = {.debug_name = ABSENT, .parent = 16, .module = 24, .ee_class = 40, .size = 64, .row_shift = 8},
    .ee_class = {.debug_name = ABSENT, .table = 16, .fields = 24, .chunks = 32, .element_type = 48, .field_counts = 50},
    .field_size = 16,
    .method = {.debug_names = ABSENT,
               .token = 0,
               .code_data = 8,
               .size = 16,
               .remainder_bits = 12,
               .stable_precode_flags = 0x3000},
    .stub_page = 16384,
    .range = {.flags = 16, .code_heap = 40, .next = ABSENT},
    .sync_table_end = 108,
    .hresult = 108,
    .global = {.code_ranges = 0,
               .store = 15,
               .finalizer = 16,
               .heap_type = 18,
               .gc = 19,
               .domain = 20,
               .dispenser = 41,
               .object = 42,
               .string = 45,
               .exception = 49,
               .free_object = 56,
               .sync_table = 78,
               .sync_cache = 79,
               .call_frame = ABSENT},
};

struct runtime_shape net_3_threads_and_modules(void)
{
    struct runtime_shape shape = NET_5;
    shape.major = 3;
    shape.store.list = shape.id_table = 168;
    shape.thread.id = 36;
    shape.thread.link = 256;
    shape.thread.stack_base = 272;
    shape.thread.os_id = 456;
    shape.assembly_list = 2776;
    shape.module.type_map = 696;
    shape.module.method_map = 760;
    shape.global.store = 16;
    shape.global.finalizer = 31;
    shape.global.heap_type = 33;
    shape.global.gc = 34;
    shape.global.domain = 35;
    shape.global.dispenser = 51;
    shape.global.string = 56;
    return shape;
}

struct runtime_shape net_6_threads_and_modules(void)
{
    struct runtime_shape shape = NET_5;
    shape.major = 6;
    shape.assembly_list = 2312;
    shape.module.type_map = 648;
    shape.module.method_map = 712;
    return shape;
}

/* The thread store, the dispenser and the cache of sync blocks each start with one lock. */
static void grow_locks(struct runtime_shape *shape, int growth, int in_domain, int before_maps)
{
    shape->store.list += growth;
    shape->store.holder += growth;
    shape->id_table += growth;
    shape->sync_table_end += growth;
    shape->assembly_list += in_domain * growth;
    shape->module.type_map += before_maps * growth;
    shape->module.method_map += before_maps * growth;
    if (shape->major >= 7) {
        shape->module.name += growth;
        shape->module.file += growth;
    }
}

struct runtime_shape on_macos(struct runtime_shape shape)
{
    if (shape.major == 10)
        grow_locks(&shape, 32, 7, 3);
    else
        grow_locks(&shape, 24, shape.major == 5 ? 13 : shape.major == 6 ? 12 : 14, 4);
    return shape;
}

struct runtime_shape as_checked_build(struct runtime_shape shape)
{
    grow_locks(&shape, 56, 15, 4);
    shape.file_image += 40;
    shape.thread.link += 24;
    shape.thread.stack_base += 24;
    shape.thread.os_id += 24;
    shape.thread.last_thrown += 24;

    shape.table.debug_name = 16;
    shape.table.parent += 8;
    shape.table.module += 8;
    shape.table.ee_class += 8;
    shape.table.size += 8;
    shape.ee_class.debug_name = 8;
    shape.ee_class.table += 16;
    shape.ee_class.fields += 16;
    shape.ee_class.chunks += 16;
    shape.ee_class.element_type += 18;
    shape.ee_class.field_counts += shape.ee_class.field_counts == ABSENT ? 0 : 18;
    shape.field_size += 8;

    shape.method.debug_names = 0;
    shape.method.token += 40;
    shape.method.code_data += shape.method.code_data == ABSENT ? 0 : 40;
    shape.method.size += 40;
    /* From .NET 10 on it has the interpreter, whose two globals come early in the table. */
    int *const later[] = {&shape.global.store,       &shape.global.finalizer,  &shape.global.heap_type,
                          &shape.global.gc,          &shape.global.domain,     &shape.global.dispenser,
                          &shape.global.object,      &shape.global.string,     &shape.global.exception,
                          &shape.global.free_object, &shape.global.sync_table, &shape.global.sync_cache};
    for (unsigned i = 0; shape.major >= 10 && i < sizeof later / sizeof *later; i++)
        *later[i] += 2;
    shape.global.call_frame += shape.global.call_frame != ABSENT; /* it has one more kind of Frame */
    return shape;
}
