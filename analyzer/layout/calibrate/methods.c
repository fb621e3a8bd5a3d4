/* A method knows its place in its chunk, which the class of the chunk's type lists. Its module maps its row to it. */
#include "layout/calibrate/probe.h"

enum {
    METHOD_REACH = 96,
    LARGEST_METHOD = 256,
    MOST_CHUNKS = 64,
    /* struct MethodDescChunk */
    CHUNK_NEXT = 8,
    CHUNK_SIZE = 16,
    CHUNK_COUNT = 17,
    CHUNK_TOKENS = 18,
    CHUNK_HEADER = 24,
    /* In MethodDesc.m_wFlags. */
    KIND_MASK = 7,
    HAS_ENTRY_SLOT = 0x8,
    HAS_METHOD_IMPL = 0x10,
    HAS_CODE_SLOT = 0x20,
    HAS_ASYNC_DATA = 0x40,
    OLD_HAS_CODE_SLOT = 0x8000000, /* beside the token */
    ROW_MASK = 0xffffff,
};

struct measured_method {
    uint32_t flags, token_flags, size;
};

typedef VECTOR(struct measured_method) measured_methods;

static uint64_t chunk_by_index(const struct calibration *state, uint64_t method, uint64_t offset)
{
    return method - CHUNK_HEADER - 8 * number_at(state, method + offset, 1);
}

static uint64_t chunk_of(const struct calibration *state, uint64_t method)
{
    return chunk_by_index(state, method, offset_of(state, MethodDesc_m_chunkIndex));
}

static uint64_t end_of(const struct calibration *state, uint64_t chunk)
{
    return chunk + CHUNK_HEADER + 8 * (number_at(state, chunk + CHUNK_SIZE, 1) + 1);
}

static bool class_lists(const struct calibration *state, uint64_t chunk)
{
    uint64_t listed =
        member_of(state, member_of(state, word_at(state, chunk), MethodTable_m_pEEClass), EEClass_m_pChunks);
    for (unsigned steps = 0; listed && listed != chunk && steps < MOST_CHUNKS; steps++)
        listed = word_at(state, listed + CHUNK_NEXT);
    return listed == chunk;
}

bool is_method_desc(const struct calibration *state, uint64_t address)
{
    uint64_t chunk = chunk_of(state, address);
    return state->found->has[MethodDesc_m_chunkIndex] && is_method_table(state, word_at(state, chunk)) &&
           address < end_of(state, chunk);
}

/* Any zero byte would do for the first method of a chunk. */
static enum testimony holds_chunk_index(const struct calibration *state, uint64_t method, uint64_t offset)
{
    uint64_t chunk = chunk_by_index(state, method, offset);
    if (offset % 4 != 2 || !class_lists(state, chunk) || method >= end_of(state, chunk))
        return AGAINST;
    return method == chunk + CHUNK_HEADER ? SILENT : FOR;
}

static bool find_method_map(struct calibration *state, address_list *methods, address_list *rows)
{
    uint32_t types = map_rows(state, state->core_library + offset_of(state, Module_m_TypeDefToMethodTableMap));
    /* It follows the map of types, with at most a few others between. */
    uint64_t first = offset_of(state, Module_m_TypeDefToMethodTableMap);
    for (uint64_t offset = first; offset < first + LARGEST_METHOD; offset += 8) {
        methods->count = rows->count = 0;
        if (map_rows(state, state->core_library + offset) <= types)
            continue;
        sample_map(state, state->core_library + offset, methods, rows);
        if (put_to_vote(state, MethodDesc_m_chunkIndex, methods, METHOD_REACH, holds_chunk_index)) {
            layout_set(state->found, Module_m_MethodDefToDescMap, offset);
            return true;
        }
    }
    return false;
}

/* A method holds the low bits of its row, and its chunk the rest. Only high rows tell where the cut is. */
static void find_token_bits(struct calibration *state, const address_list *methods, const address_list *rows)
{
    size_t best = methods->count / 2;
    bool alone = false;
    for (uint64_t bits = 8; bits <= 16; bits++) {
        size_t votes = 0;
        for (size_t i = 0; i < methods->count; i++) {
            uint64_t method = methods->items[i], range = number_at(state, chunk_of(state, method) + CHUNK_TOKENS, 2);
            uint64_t low = number_at(state, method + offset_of(state, MethodDesc_m_chunkIndex) - 2, 2) % (1U << bits);
            votes += ((range << bits | low) & ROW_MASK) == rows->items[i];
        }
        alone = votes > best || (alone && votes < best);
        if (votes > best) {
            best = votes;
            layout_set(state->found, constant_token_remainder_bits, bits);
        }
    }
    if (!alone)
        layout_drop(state->found, constant_token_remainder_bits);
}

/* A method ends where the next one knows its own place, or with its chunk. */
static void measure_chunk(const struct calibration *state, uint64_t chunk, measured_methods *measured)
{
    uint64_t end = end_of(state, chunk);
    size_t before = measured->count;
    for (uint64_t method = chunk + CHUNK_HEADER, next; method < end; method = next) {
        for (next = method + 8; next < end && chunk_of(state, next) != chunk;)
            next += 8;
        vector_push(measured, (struct measured_method){
                                  (uint32_t)member_of(state, method, MethodDesc_m_wFlags),
                                  (uint32_t)member_of(state, method, MethodDesc_m_wFlags3AndTokenRemainder),
                                  (uint32_t)(next - method),
                              });
    }
    if (measured->count - before != number_at(state, chunk + CHUNK_COUNT, 1) + 1)
        measured->count = before;
}

struct tally {
    uint32_t size;
    size_t votes, voters;
};

/* The commonest size, less the two optional slots, among the methods that have these bits of `mask`. */
static struct tally common_size(const measured_methods *measured, uint32_t mask, uint32_t bits, bool old_flag)
{
    size_t votes[LARGEST_METHOD / 8] = {0};
    struct tally tally = {0};
    vector_each (method, measured) {
        bool has_code_slot = old_flag ? method->token_flags & OLD_HAS_CODE_SLOT : method->flags & HAS_CODE_SLOT;
        uint32_t size = method->size - (method->flags & HAS_ENTRY_SLOT ? 8 : 0) - (has_code_slot ? 8 : 0);
        if ((method->flags & mask) != bits)
            continue;
        tally.voters++;
        if (size < LARGEST_METHOD && ++votes[size / 8] > tally.votes) {
            tally.votes = votes[size / 8];
            tally.size = size;
        }
    }
    return tally;
}

static void find_sizes(struct calibration *state, const measured_methods *measured)
{
    static const struct {
        enum layout_key key;
        uint32_t bits;
    } PARTS[] = {
        {sizeof_MethodDesc, 0},
        {sizeof_FCallMethodDesc, 1},
        {sizeof_NDirectMethodDesc, 2},
        {sizeof_EEImplMethodDesc, 3},
        {sizeof_InstantiatedMethodDesc, 5},
        {sizeof_MethodImpl, HAS_METHOD_IMPL},
        {sizeof_AsyncMethodData, HAS_ASYNC_DATA},
    };
    const uint32_t mask = KIND_MASK | HAS_METHOD_IMPL | HAS_ASYNC_DATA;
    bool old_flag = common_size(measured, mask, 0, true).votes > common_size(measured, mask, 0, false).votes;
    uint32_t plain = common_size(measured, mask, 0, old_flag).size;
    if (old_flag)
        layout_set(state->found, constant_native_code_slot_flag, OLD_HAS_CODE_SLOT);
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        struct tally tally = common_size(measured, mask, PARTS[i].bits, old_flag);
        uint32_t size = PARTS[i].bits > KIND_MASK ? tally.size - plain : tally.size;
        if (tally.votes >= 2 && 4 * tally.votes > 3 * tally.voters && size && size < LARGEST_METHOD)
            layout_set(state->found, PARTS[i].key, size);
    }
}

static enum testimony holds_name(const struct calibration *state, uint64_t method, uint64_t offset)
{
    const char *name = text_at(state, word_at(state, method + offset));
    return for_if(name && !strchr(name, '('));
}

static enum testimony holds_signature(const struct calibration *state, uint64_t method, uint64_t offset)
{
    const char *signature = text_at(state, word_at(state, method + offset));
    return for_if(signature && strchr(signature, '('));
}

/* A checked build keeps a method's name and its class's name side by side, and then its signature. */
static void find_optional_members(struct calibration *state, const address_list *methods)
{
    struct layout *found = state->found;
    uint64_t size = offset_of(state, sizeof_MethodDesc), after_flags = offset_of(state, MethodDesc_m_wFlags) + 2;
    if (put_to_vote(state, MethodDesc_m_pszDebugMethodSignature, methods, size, holds_signature) &&
        offset_of(state, MethodDesc_m_pszDebugMethodSignature) >= 16)
        put_to_vote(state, MethodDesc_m_pszDebugMethodName, methods,
                    offset_of(state, MethodDesc_m_pszDebugMethodSignature) - 8, holds_name);
    if (size > after_flags && offset_of(state, MethodDesc_m_pszDebugMethodName) != after_flags)
        layout_set(found, MethodDesc_m_codeData, after_flags);
}

static void calibrate_with_sample(struct calibration *state, const address_list *methods)
{
    struct layout *found = state->found;
    uint64_t index = offset_of(state, MethodDesc_m_chunkIndex);
    layout_set(found, MethodDesc_m_wFlags3AndTokenRemainder, index - 2);
    layout_set(found, MethodDesc_m_wSlotNumber, index + 2);
    layout_set(found, MethodDesc_m_wFlags, index + 4);
    layout_set(found, MethodDescChunk_m_methodTable, 0);
    layout_set(found, MethodDescChunk_m_next, CHUNK_NEXT);
    layout_set(found, MethodDescChunk_m_size, CHUNK_SIZE);
    layout_set(found, MethodDescChunk_m_count, CHUNK_COUNT);
    layout_set(found, MethodDescChunk_m_flagsAndTokenRange, CHUNK_TOKENS);
    layout_set(found, sizeof_MethodDescChunk, CHUNK_HEADER);
    measured_methods measured = {0};
    vector_each (method, methods)
        measure_chunk(state, chunk_of(state, *method), &measured);
    find_sizes(state, &measured);
    vector_free(&measured);
    find_optional_members(state, methods);
}

void calibrate_methods(struct calibration *state)
{
    address_list methods = {0}, rows = {0};
    if (find_method_map(state, &methods, &rows)) {
        find_token_bits(state, &methods, &rows);
        calibrate_with_sample(state, &methods);
    }
    vector_free(&methods);
    vector_free(&rows);
}
