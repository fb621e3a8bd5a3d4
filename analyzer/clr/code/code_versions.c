#include "clr/code/code_versions.h"

#include "base/budgets.h"
#include "clr/code/code_map.h"
#include "clr/code/method_slots.h"
#include "clr/code/precode.h"
#include "clr/types/names.h"

enum {
    FIRST_VERSION_IS_ACTIVE = 4,
    NODE_IS_ACTIVE = 1,
    METHOD_NO_OPTIMIZATION = 0x40,
    METHOD_AGGRESSIVE_OPTIMIZATION = 0x200,
};

/* Where the MethodDesc does not point to its state, the AppDomain has a hash table of them, with open addressing. */
static uint64_t versioning_state(struct clr *clr, uint64_t method)
{
    if (clr_has(clr, MethodDesc_m_codeData))
        return clr_read_or_zero(clr, clr_read_or_zero(clr, method, MethodDesc_m_codeData),
                                MethodDescCodeData_VersioningState);
    uint64_t domain = clr_global_or_zero(clr, global_m_pTheAppDomain);
    uint64_t table = clr_read_or_zero(clr, domain, AppDomain_m_methodDescVersioningStateMap);
    uint64_t size = clr_read_or_zero(clr, domain + clr_value_or_zero(clr, AppDomain_m_methodDescVersioningStateMap),
                                     SHash_m_tableSize);
    if (!table || size < 2)
        return 0;
    uint64_t hash = (uint32_t)method, index = hash % size;
    for (unsigned tries = 0; tries < MAX_LIST_LENGTH; tries++, index = (index + hash % (size - 1) + 1) % size) {
        uint64_t state = clr_pointer_or_zero(clr, table + 8 * index);
        if (!state || clr_read_or_zero(clr, state, MethodDescVersioningState_m_pMethodDesc) == method)
            return state;
    }
    return 0;
}

static uint64_t first_code(struct clr *clr, const struct method *method)
{
    struct precode precode;
    uint64_t code = method_native_code(clr, method);
    if (code || method_has_precode(clr, method) ||
        !(method->flags3 & clr_value_or_zero(clr, constant_stable_entry_point_flag)))
        return code;
    code = method_slot_value(clr, method);
    return precode_read(clr, code, &precode) ? 0 : code;
}

static bool read_definition(struct clr *clr, const struct method *method, struct method_definition *definition)
{
    struct metadata *metadata = module_metadata(clr, clr_method_module(clr, method->address));
    return method->kind != METHOD_DYNAMIC && method->kind != METHOD_ARRAY && metadata &&
           metadata_method(metadata, method->row, definition);
}

static const char *first_tier(struct clr *clr, const struct method *method, uint64_t address)
{
    const struct code *code = clr_code_at(clr, address);
    struct method_definition definition;
    if (code && code->kind == CODE_READY_TO_RUN)
        return "ReadyToRun";
    unsigned asked = read_definition(clr, method, &definition) ? definition.implementation_attributes : 0;
    if (method->flags3 & clr_value_or_zero(clr, constant_tiered_flag))
        return asked & METHOD_AGGRESSIVE_OPTIMIZATION ? "OptimizedTier1" : "QuickJitted";
    if (asked & METHOD_NO_OPTIMIZATION)
        return "MinOptJitted";
    return clr_has(clr, constant_tiered_flag) ? "Optimized" : "Unknown Tier";
}

static const char *node_tier(struct clr *clr, uint64_t node)
{
    static const char *const names[] = {
        "QuickJitted",
        "OptimizedTier1",
        "OptimizedTier1OSR",
        "Optimized",
        "QuickJitted + Instrumented",
        "OptimizedTier1 + Instrumented",
    };
    uint64_t tier;
    return clr_read(clr, node, NativeCodeVersionNode_m_optTier, &tier) && tier < COUNT_OF(names) ? names[tier]
                                                                                                 : "Unknown Tier";
}

code_versions clr_code_versions(struct clr *clr, const struct method *method)
{
    code_versions versions = {0};
    address_list nodes = {0};
    uint64_t state = versioning_state(clr, method->address), code = first_code(clr, method);
    if (clr_read_or_zero(clr, state, MethodDescVersioningState_m_pMethodDesc) != method->address)
        state = 0;
    bool active = !state || clr_read_or_zero(clr, state, MethodDescVersioningState_m_flags) & FIRST_VERSION_IS_ACTIVE;
    vector_push(&versions, (struct code_version){0, code, 0, first_tier(clr, method, code), active});
    for (uint64_t node = clr_read_or_zero(clr, state, MethodDescVersioningState_m_pFirstVersionNode);
         nodes.count < MAX_LIST_LENGTH &&
         clr_read_or_zero(clr, node, NativeCodeVersionNode_m_pMethodDesc) == method->address;
         node = clr_read_or_zero(clr, node, NativeCodeVersionNode_m_pNextMethodDescSibling))
        vector_push(&nodes, node);
    while (nodes.count) {
        uint64_t node = nodes.items[--nodes.count];
        vector_push(&versions,
                    (struct code_version){
                        .node = node,
                        .code = clr_read_or_zero(clr, node, NativeCodeVersionNode_m_pNativeCode),
                        .rejit_id = clr_read_or_zero(clr, node, NativeCodeVersionNode_m_parentId),
                        .tier = node_tier(clr, node),
                        .active = clr_read_or_zero(clr, node, NativeCodeVersionNode_m_flags) & NODE_IS_ACTIVE,
                    });
    }
    vector_free(&nodes);
    return versions;
}

uint64_t method_current_code(struct clr *clr, const struct method *method)
{
    code_versions versions = clr_code_versions(clr, method);
    uint64_t code = 0;
    vector_each (version, &versions)
        if (version->code && (version->active || !code))
            code = version->code;
    vector_free(&versions);
    return code;
}

uint64_t method_il_address(struct clr *clr, const struct method *method)
{
    struct method_definition definition;
    const struct module *module = clr_method_module(clr, method->address);
    if (!module || !module->image || !read_definition(clr, method, &definition) || !definition.rva)
        return 0;
    return pe_image_address(module->image, definition.rva);
}
