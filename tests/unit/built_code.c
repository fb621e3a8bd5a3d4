/* Precodes and compiled code of the built runtime. */
#include "built_runtime.h"

enum {
    DATA_PRECODE_SIZE = 24,
    PATCHED_PRECODE_SIZE = 8,
    BUCKET = 32, /* of code, for each nibble of the map */
};

static void map_range(struct built_runtime *runtime, uint64_t begin, uint64_t end, uint64_t section)
{
    uint64_t fragment = take_memory(runtime, AREA_MALLOC, 32);
    poke_bytes(runtime, fragment, (uint64_t[]){0, begin, end, section}, 32);
    uint64_t level = global_at(runtime, runtime->shape.global.code_ranges);
    for (int shift = 49; shift >= 17; shift -= 8) {
        uint64_t next = shift == 17 ? fragment : take_memory(runtime, AREA_MALLOC, 2048);
        poke(runtime, level + 8 * (begin >> shift & 0xff), next, 8);
        level = next;
    }
}

void start_code(struct built_runtime *runtime)
{
    const struct runtime_shape *shape = &runtime->shape;
    uint64_t begin = runtime->areas[AREA_CODE].start, end = begin + runtime->areas[AREA_CODE].bytes.size;
    uint64_t section = take_memory(runtime, AREA_MALLOC, 64), nibbles = take_memory(runtime, AREA_MALLOC, 1024);
    runtime->code_heap = take_memory(runtime, AREA_MALLOC, 64);
    poke_bytes(runtime, runtime->code_heap + 16, (uint64_t[]){begin, begin, begin, nibbles}, 32);
    poke_bytes(runtime, section, (uint64_t[]){begin, end}, 16);
    set_member(runtime, section, shape->range.flags, 2, 4);
    set_member(runtime, section, shape->range.code_heap, runtime->code_heap, 8);
    if (shape->range.next == ABSENT)
        map_range(runtime, begin, end, section);
    else
        poke(runtime, global_at(runtime, shape->global.code_ranges), section, 8);
    runtime->fixup_thunk = add_function(runtime, "PrecodeFixupThunk");
}

/* A call of the thunk, a type, the method's place in its chunk, and the distance to the first method's address. */
static void add_patched_precodes(struct built_runtime *runtime, struct built_type *type, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        uint64_t precode = type->methods[i].precode = take_memory(runtime, AREA_STUBS, PATCHED_PRECODE_SIZE);
        poke(runtime, precode, 0xe8, 1);
        poke(runtime, precode + 1, runtime->fixup_thunk - precode - 5, 4);
        poke(runtime, precode + 5, 0x5e, 1);
        poke(runtime, precode + 6, (type->methods[i].address - type->methods[0].address) / 8, 1);
        poke(runtime, precode + 7, count - 1 - i, 1);
    }
    poke(runtime, take_memory(runtime, AREA_STUBS, 8), type->methods[0].address, 8);
}

static void add_data_precodes(struct built_runtime *runtime, struct built_type *type, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        uint64_t precode = type->methods[i].precode = take_memory(runtime, AREA_STUBS, DATA_PRECODE_SIZE);
        poke_bytes(runtime, precode + (uint64_t)runtime->shape.stub_page,
                   (uint64_t[]){precode + 6, type->methods[i].address, runtime->fixup_thunk}, DATA_PRECODE_SIZE);
    }
}

void add_precodes(struct built_runtime *runtime, struct built_type *type, unsigned count)
{
    const struct runtime_shape *shape = &runtime->shape;
    (shape->stub_page == ABSENT ? add_patched_precodes : add_data_precodes)(runtime, type, count);
    if (shape->method.code_data == ABSENT)
        poke(runtime, type->chunk - 8, type->methods[0].precode, 8);
    for (const struct built_method *method = type->methods; method < type->methods + count; method++) {
        uint64_t code_data = take_memory(runtime, AREA_LOADER, 16);
        poke(runtime, code_data + 8, method->precode, 8);
        set_member(runtime, method->address, shape->method.code_data, code_data, 8);
        set_member(runtime, method->address, shape->method.size, method->precode, 8);
    }
}

void aim_precode(struct built_runtime *runtime, const struct built_method *method, uint64_t target)
{
    if (runtime->shape.stub_page != ABSENT) {
        set_member(runtime, method->precode, runtime->shape.stub_page, target, 8);
        return;
    }
    poke(runtime, method->precode, 0xe9, 1);
    poke(runtime, method->precode + 1, target - method->precode - 5, 4);
    poke(runtime, method->precode + 5, 0x5f, 1);
}

/* The bucket before the code holds its unwind info, and ends with the address of its header. */
void compile(struct built_runtime *runtime, struct built_method *method)
{
    uint64_t base = runtime->areas[AREA_CODE].start, space = take_memory(runtime, AREA_CODE, 2 * BUCKET);
    uint64_t code = method->code = space + BUCKET, header = take_memory(runtime, AREA_LOADER, 48);
    poke_bytes(runtime, space, "\1\1\1\0\1\x50", 6);                      /* a prolog of one byte, which pushes rbp */
    poke_bytes(runtime, code, "\x55\x48\x89\xe5\xff\xd0\x90\x5d\xc3", 9); /* push; mov; call rax; nop; pop; ret */
    method->call = code + 6;
    poke(runtime, code - 8, header, 8);
    poke(runtime, header + 24, method->address, 8);
    poke_bytes(runtime, header + 32,
               (uint32_t[]){1, (uint32_t)(code - base), (uint32_t)(code + 9 - base), (uint32_t)(space - base)}, 16);

    uint64_t bucket = (code - base) / BUCKET, nibbles = peek_word(runtime, runtime->code_heap + 40) + bucket / 8 * 4;
    poke(runtime, nibbles, peek_word(runtime, nibbles) | 1U << 4 * (7 - bucket % 8), 4);
    poke(runtime, runtime->code_heap + 24, code + BUCKET, 8);
    set_member(runtime, method->address, runtime->shape.method.size + 8, code, 8);
    aim_precode(runtime, method, code);
}
