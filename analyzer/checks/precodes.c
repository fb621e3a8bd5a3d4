/* A precode is reached through its method, and its target through the code map: all three must name one method. */
#include "arch/instruction.h"
#include "base/budgets.h"
#include "checks/misfit.h"
#include "clr/code/method_slots.h"
#include "clr/code/precode.h"
#include "clr/types/chunk_owner.h"
#include "clr/types/names.h"
#include "clr/types/types.h"
#include "target/user_code.h"

struct reset {
    uint64_t method, precode, code;
    unsigned relevance;
    bool tiered;
};

struct precode_check {
    struct check *check;
    VECTOR(struct reset) resets;
    bool tiering_began;  /* a precode leads to a stub that counts calls, or to a later compilation */
    struct map seen;     /* for each 512 bytes of stub pages, a bit for each precode in them that has been checked */
    address_list blocks; /* the keys of `seen` */
};

enum {
    RELEVANT_AS_USER_CODE = 1,
    RELEVANT_AS_RUNNING = 2,
    STUB_HEAP_REACH = 1 << 20,
    BLOCK_SIZE = 512,
    SMALLEST_PAGE = 4096,
    MOST_STUB_INSTRUCTIONS = 12,
};

static struct finding *report(struct check *check, enum finding_kind kind, const struct method *method,
                              const struct precode *precode, const char *problem)
{
    const char *name = describe_method(check, method->address);
    struct finding *finding =
        add_finding(check, kind, "the %s of %s %s", precode_kind_name(precode->kind), name, problem);
    add_evidence(finding, "address", json_address(precode->address));
    add_evidence(finding, "method", json_text(name));
    add_evidence(finding, "method_desc", json_address(method->address));
    finding->precode.address = precode->address;
    finding->precode.method = method->address;
    finding->subject = clr_method_name(check->clr, method->address);
    return finding;
}

static void report_wrong_word(struct check *check, enum finding_kind kind, const struct method *method,
                              const struct precode *precode, uint64_t other)
{
    bool is_target = kind == FINDING_PRECODE_WRONG_TARGET;
    uint64_t word = is_target ? precode->target_slot : precode->method_slot;
    if (!should_report(check, kind, word))
        return;
    const char *problem = is_target ? "does not lead to its code" : "does not name its method";
    if (other)
        problem = arena_format(&check->analysis->arena, is_target ? "leads to %s" : "names %s",
                               describe_method(check, other));
    struct finding *finding = report(check, kind, method, precode, problem);
    add_bad_pointer(check, finding, word, is_target ? precode->target : precode->method,
                    is_target ? method_native_code(check->clr, method) : method->address);
    add_evidence(finding, "found_method", json_text(other ? describe_method(check, other) : NULL));
    add_detail(check, finding, "entry point 0x%" PRIx64, precode->address);
}

/* Unboxing and instantiating stubs are MethodDescs of their own for the same row; IL stubs serve many methods. */
static bool may_forward_to(struct clr *clr, const struct method *method, uint64_t address)
{
    struct method other;
    if (address == method->address || !method_read(clr, address, &other) || other.kind == METHOD_DYNAMIC)
        return true;
    /* Precompiled P/Invokes of one signature can share a stub. */
    if (method->kind == METHOD_PINVOKE)
        return other.kind == METHOD_PINVOKE;
    if (method->kind != METHOD_IL && method->kind != METHOD_INSTANTIATED)
        return true;
    const struct module *module = clr_method_module(clr, address), *own = clr_method_module(clr, method->address);
    return other.row == method->row && (module == own || !module || !own);
}

/* The runtime's stubs move a few registers, and jump through a pointer. Data hardly ever decodes so. */
static bool starts_like_a_stub(struct clr *clr, uint64_t address)
{
    struct instruction instruction;
    for (unsigned count = 0; count < MOST_STUB_INSTRUCTIONS; count++, address += instruction.size) {
        if (!decode_instruction(clr->process->arch, process_view(clr->process, address), address, &instruction))
            return false;
        if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH)
            return instruction.flow == FLOW_JUMP && !instruction.target;
    }
    return false;
}

static bool cannot_be_code(struct clr *clr, uint64_t address)
{
    const struct dump *dump = clr->process->dump;
    const struct dump_segment *segment = dump_segment_at(dump, address);
    /* createdump can save a page of stubs with the permissions of the page before it. */
    if (segment)
        return !segment->executable && !starts_like_a_stub(clr, address);
    /* createdump leaves out pages of stubs, but not their data, which follows them. */
    size_t next = dump_segment_index(dump, address);
    bool near_saved_memory =
        next < dump->segments.count && dump->segments.items[next].start - address < STUB_HEAP_REACH;
    return (dump->lists_all_mappings || !near_saved_memory) && !dump_mapping_at(dump, address) &&
           !process_image_at(clr->process, address) && clr_pointer_is_wild(clr, address & ~UINT64_C(7));
}

/* Whether the address lies in a FixupPrecode that shares this one's thunk, and at neither of its two entries. */
static bool is_inside_a_precode(struct clr *clr, const struct precode *model, uint64_t address)
{
    uint64_t page = clr_value_or_zero(clr, constant_stub_page_size);
    uint64_t thunk = clr_read_or_zero(clr, model->address + page, FixupPrecodeData_PrecodeFixupThunk);
    if (!page || model->kind != PRECODE_FIXUP)
        return false;
    for (uint64_t offset = address % 8; offset < clr_value_or_zero(clr, sizeof_FixupPrecode) && offset < BLOCK_SIZE;
         offset += 8) {
        struct precode other;
        if (clr_read_or_zero(clr, address - offset + page, FixupPrecodeData_PrecodeFixupThunk) == thunk &&
            precode_read(clr, address - offset, &other) && method_is_valid(clr, other.method))
            return offset && offset != clr_value_or_zero(clr, constant_fixup_code_offset);
    }
    return false;
}

/* The method that a call to `target` runs, or 0; `wrong` when no method's precode may lead there. */
static uint64_t follow(struct clr *clr, const struct method *method, uint64_t target, bool *wrong)
{
    struct precode other;
    uint64_t callee = clr_method_starting_at(clr, target);
    if (callee)
        return callee;
    if ((precode_read(clr, target, &other) ||
         precode_read(clr, target - clr_value_or_zero(clr, constant_fixup_code_offset), &other)) &&
        method_is_valid(clr, other.method))
        return other.method;
    if ((callee = call_counting_stub_method(clr, target)) != 0)
        return callee;
    const struct code *code = clr_code_at(clr, target);
    const struct image *image = process_image_at(clr->process, target);
    if (code)
        *wrong = code->kind != CODE_STUB && code->method && (code->start != target || clr_memory_is_whole(clr));
    else
        *wrong = cannot_be_code(clr, target) || (image && image != clr->image && method->kind == METHOD_IL);
    return 0;
}

/* True the first time. */
static bool mark_seen(struct precode_check *state, uint64_t address)
{
    uint64_t block = address - address % BLOCK_SIZE, bit = UINT64_C(1) << address % BLOCK_SIZE / 8;
    uint64_t bits = map_get_address(&state->seen, block);
    if (!bits)
        vector_push(&state->blocks, block);
    map_put_address(&state->seen, block, bits | bit);
    return !(bits & bit);
}

static bool is_tiered(const struct clr *clr, const struct method *method)
{
    return method->flags3 & clr_value_or_zero(clr, constant_tiered_flag);
}

static void check_precode(struct precode_check *state, const struct method *method, uint64_t address)
{
    struct check *check = state->check;
    struct clr *clr = check->clr;
    struct precode precode;
    if (!precode_read(clr, address, &precode))
        return;
    check->result->examined++;
    mark_seen(state, address);
    if (precode.method != method->address) {
        report_wrong_word(check, FINDING_PRECODE_WRONG_METHOD, method, &precode,
                          method_is_valid(clr, precode.method) ? precode.method : 0);
    } else if (precode_leads_to_prestub(clr, &precode)) {
        /* One that is not in the method's slot is left alone: it was temporary, or lost a race to be made. */
        uint64_t code = method_has_precode(clr, method) ? method_native_code(clr, method) : 0;
        uint64_t entry = code ? method_slot_value(clr, method) : 0;
        if (code && (!entry || entry == address))
            vector_push(&state->resets, (struct reset){method->address, address, code, 0, is_tiered(clr, method)});
    } else {
        bool wrong = false;
        uint64_t callee = follow(clr, method, precode.target, &wrong);
        wrong = wrong || precode.target == address || (!callee && is_inside_a_precode(clr, &precode, precode.target));
        if (wrong || (callee && !may_forward_to(clr, method, callee)))
            report_wrong_word(check, FINDING_PRECODE_WRONG_TARGET, method, &precode, callee);
        else if (!state->tiering_began && callee == method->address && is_tiered(clr, method))
            state->tiering_began = method_native_code(clr, method) && method_native_code(clr, method) != precode.target;
    }
}

static void report_nameless_precode(struct check *check, const struct precode *precode)
{
    if (!should_report(check, FINDING_PRECODE_WRONG_METHOD, precode->method_slot))
        return;
    struct finding *finding = add_finding(check, FINDING_PRECODE_WRONG_METHOD,
                                          "the FixupPrecode at 0x%" PRIx64 " names no method", precode->address);
    add_evidence(finding, "address", json_address(precode->address));
    add_evidence(finding, "method", json_null());
    add_evidence(finding, "method_desc", json_null());
    add_bad_pointer(check, finding, precode->method_slot, precode->method, 0);
    add_evidence(finding, "found_method", json_null());
}

/*
 * A pointer to a virtual method is a precode that no MethodDesc leads to. It lies among those that one does, as do the
 * stale precodes of dynamic methods that have been freed.
 */
static void check_following_precodes(struct precode_check *state, uint64_t address)
{
    struct clr *clr = state->check->clr;
    uint64_t size = clr_value_or_zero(clr, sizeof_FixupPrecode);
    struct precode precode;
    struct method method;
    for (address += size; mark_seen(state, address) && precode_read(clr, address, &precode); address += size) {
        /* What is left at the end of a page is too short for a precode. */
        bool is_fixup = precode.kind == PRECODE_FIXUP && address % SMALLEST_PAGE + size <= SMALLEST_PAGE;
        if (is_fixup && clr_pointer_is_wild(clr, precode.method))
            report_nameless_precode(state->check, &precode);
        else if ((precode.target || is_fixup) && method_is_valid(clr, precode.method) &&
                 method_read(clr, precode.method, &method) && method.kind != METHOD_DYNAMIC)
            check_precode(state, &method, address);
    }
}

static void check_unlisted_precodes(struct precode_check *state)
{
    address_list checked = {0};
    vector_each (block, &state->blocks)
        for (uint64_t bits = map_get_address(&state->seen, *block); bits; bits &= bits - 1)
            vector_push(&checked, *block + 8 * (uint64_t)__builtin_ctzll(bits));
    vector_each (address, &checked)
        check_following_precodes(state, *address);
    vector_free(&checked);
}

static bool assert_implicates_precodes(const struct analysis *analysis)
{
    vector_each (finding, &analysis->findings) {
        const char *subject = (*finding)->kind == FINDING_ASSERT ? (*finding)->subject : NULL;
        if (subject && (strcasestr(subject, "prestub") || strcasestr(subject, "precode")))
            return true;
    }
    return false;
}

static int compare_resets(const void *left, const void *right)
{
    const struct reset *one = left, *other = right;
    return one->relevance != other->relevance ? compare_u64(other->relevance, one->relevance)
                                              : compare_u64(other->precode, one->precode);
}

/* Tiering resets hundreds of precodes, so list those of running methods and of the application first. */
static void rank_resets(struct precode_check *state)
{
    struct check *check = state->check;
    struct map running = {0};
    vector_each (thread, &check->target->threads)
        vector_each (frame, &thread_stack(check->target, thread)->frames)
            map_add(&running, frame->method);
    vector_each (reset, &state->resets) {
        bool in_application = method_origin(check->target, reset->method) == ORIGIN_APPLICATION;
        reset->relevance = (in_application ? RELEVANT_AS_USER_CODE : 0U) +
                           (map_has(&running, reset->method) ? RELEVANT_AS_RUNNING : 0U);
    }
    map_free(&running);
    vector_sort(&state->resets, compare_resets);
}

static bool is_being_prepared(struct target *target, uint64_t method)
{
    vector_each (thread, &target->threads)
        vector_each (frame, &thread_stack(target, thread)->frames)
            if (frame->record && frame->method == method)
                return true;
    return false;
}

/* The runtime leaves a static constructor's precode alone, patches others last of all, and resets them as it tiers. */
static void drop_sound_resets(struct precode_check *state, bool implicated)
{
    size_t kept = 0;
    vector_each (reset, &state->resets) {
        if (!implicated && reset->tiered && state->tiering_began)
            continue;
        const char *name = clr_method_simple_name(state->check->clr, reset->method);
        bool sound =
            (name && strcmp(name, ".cctor") == 0) || (!implicated && !name) ||
            (!implicated && kept < MAX_RESETS_REPORTED && is_being_prepared(state->check->target, reset->method));
        if (!sound)
            state->resets.items[kept++] = *reset;
    }
    state->resets.count = kept;
}

static void report_resets(struct precode_check *state)
{
    struct check *check = state->check;
    bool implicated = assert_implicates_precodes(check->analysis);
    drop_sound_resets(state, implicated);
    rank_resets(state);
    for (size_t i = 0; i < state->resets.count && i < MAX_RESETS_REPORTED; i++) {
        const struct reset *reset = &state->resets.items[i];
        struct method method;
        struct precode precode;
        method_read(check->clr, reset->method, &method);
        precode_read(check->clr, reset->precode, &precode);
        struct finding *finding = report(check, FINDING_PRECODE_RESET, &method, &precode,
                                         "leads to the prestub, although the method has code");
        add_evidence(finding, "code", json_address(reset->code));
        add_evidence(finding, "reset_count", json_integer((json_int_t)state->resets.count));
        add_detail(check, finding, "entry point 0x%" PRIx64 "   code 0x%" PRIx64, reset->precode, reset->code);
        finding->severity = implicated ? SEVERITY_WARNING : SEVERITY_NOTE;
        finding->damage.address = precode.target_slot;
        finding->damage.found = precode.target;
        finding->damage.expected = reset->code;
    }
}

void check_precodes(struct check *check)
{
    static const enum layout_key NEEDED[] = {sizeof_FixupPrecode, constant_has_precode_flag};
    if (!check_has_layout(check, NEEDED, COUNT_OF(NEEDED)))
        return;
    struct precode_check state = {.check = check};
    struct misfit_guard guard = {.first_finding = check->analysis->findings.count};
    vector_each (address, &check->analysis->sound_chunks) {
        if (layout_is_to_blame(check, &guard, false))
            break;
        struct chunk chunk;
        struct method method = {0};
        chunk_read(check->clr, *address, &chunk);
        for (unsigned index = 0; chunk_next_method(check->clr, &chunk, &method); index++) {
            uint64_t temporary = method_temporary_entry_point(check->clr, &method, index);
            uint64_t stable = method_has_precode(check->clr, &method) ? method_entry_point(check->clr, &method) : 0;
            if (temporary)
                check_precode(&state, &method, temporary);
            if (stable && stable != temporary)
                check_precode(&state, &method, stable);
        }
    }
    bool misfit = layout_is_to_blame(check, &guard, true);
    if (!misfit && clr_has(check->clr, constant_stub_page_size))
        check_unlisted_precodes(&state);
    if (!misfit && state.resets.count)
        report_resets(&state);
    vector_free(&state.resets);
    vector_free(&state.blocks);
    map_free(&state.seen);
    if (!check->result->examined)
        check_skipped(check, "the dump holds no precodes");
    else if (!clr_types(check->clr)->whole)
        check_partial(check, "the dump holds only some types");
}
