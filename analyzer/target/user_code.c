#include "target/user_code.h"

#include "clr/types/names.h"

enum code_origin module_origin(const struct module *module)
{
    if (!module)
        return ORIGIN_NONE;
    const char *name = module->simple_name ? module->simple_name : "";
    if (strcmp(name, "System.Private.CoreLib") == 0)
        return ORIGIN_CORE_LIBRARY;
    return starts_with(name, "System.") || starts_with(name, "Microsoft.") ? ORIGIN_FRAMEWORK : ORIGIN_APPLICATION;
}

enum code_origin method_origin(struct target *target, uint64_t address)
{
    struct method method;
    if (!method_read(target->clr, address, &method) || method.kind == METHOD_DYNAMIC)
        return ORIGIN_NONE;
    return module_origin(clr_method_module(target->clr, address));
}

enum code_origin frame_origin(struct target *target, const struct frame *frame)
{
    return frame->kind == FRAME_MANAGED ? method_origin(target, frame->method) : ORIGIN_NONE;
}

bool dispatches_exceptions(struct clr *clr, uint64_t method)
{
    const char *name = clr_method_name(clr, method);
    return name && starts_with(name, "System.Runtime.EH.");
}
