/* The dumps that the report's targets patch. */
#include "../unit/built_runtime.h"
#include "targets.h"

/* Small enough for hundreds of analyses a second, with something for each check to read. */
static struct dump *build_dump(const struct runtime_shape *shape)
{
    struct built_runtime *runtime = runtime_start(shape);
    struct built_type invoice = add_type(runtime, &runtime->application,
                                         (struct type_plan){.name = "Invoice",
                                                            .parent = &runtime->object,
                                                            .methods = {"Post", "Total", "Tax"},
                                                            .fields = {BUILT_CLASS, BUILT_INT32}});
    for (unsigned i = 0; i < 2; i++) {
        struct built_thread *thread = add_thread_to_store(runtime);
        compile(runtime, &invoice.methods[i]);
        call(runtime, thread, invoice.methods[0].call);
        call(runtime, thread, invoice.methods[i].call);
        call_native(runtime, thread, add_function(runtime, i ? "SystemNative_Read" : "abort"));
        uint64_t thrown = new_exception(runtime, "late", new_exception(runtime, "cause", 0, 1), 2);
        set_member(runtime, thread->address, shape->thread.last_thrown, new_handle(runtime, thrown), 8);
        reserve_for_thread(runtime, thread, 80);
        poke(runtime, new_object(runtime, &invoice) + 8, new_string(runtime, "paid"), 8);
        new_handle(runtime, new_array(runtime, 3));
    }
    struct dump *dump = runtime_open(runtime)->dump;
    struct memory_file file = memory_file_create(dump->file);
    runtime_free(runtime);
    return dump_open(file.path, NULL);
}

const struct sample *sample_get(enum sample_kind kind, unsigned number)
{
    static const char *const PATHS[SAMPLES_OF_A_KIND] = {
        COMMITTED_DUMPS "/chunk-assert/core.zst",
        COMMITTED_DUMPS "/orphan-running/core.zst",
        COMMITTED_DUMPS "/stacks/core.zst",
    };
    static const struct runtime_shape *const SHAPES[SAMPLES_OF_A_KIND] = {&NET_5, &NET_8, &NET_10};
    static struct sample samples[SAMPLE_KIND_COUNT][SAMPLES_OF_A_KIND];
    number %= SAMPLES_OF_A_KIND;
    struct sample *sample = &samples[kind][number];
    if (!sample->original) {
        sample->original = kind == SAMPLE_REAL ? dump_open(PATHS[number], NULL) : build_dump(SHAPES[number]);
        if (!sample->original)
            abort();
        sample->copy = memory_file_create(sample->original->file);
    }
    return sample;
}
