/* Checked builds and macOS, on built memory. No layout describes these offsets, and there is no DWARF. */
#include <stdio.h>

#include "checks/analysis.h"
#include "clr/objects/field.h"
#include "clr/threads/frame_chain.h"
#include "every_shape.h"
#include "heap/handles.h"
#include "target/stacks.h"

enum damage {
    SOUND,
    ORPHAN,
    WRONG_COUNT,
    CHUNK_POINTER,
    PRECODE_TARGET,
    CLASS_POINTER,
    OBJECT_POINTER,
    DAMAGE_COUNT,
};

struct scene {
    struct built_runtime *runtime;
    struct built_type invoice, receipt;
    struct built_thread *workers[2];
    uint64_t objects[40];
    struct analysis *analysis;
};

/* Two workers in Invoice.Post(), which has called native code. */
static struct scene set_scene(struct runtime_shape shape)
{
    struct built_runtime *runtime = runtime_start(&shape);
    struct scene scene = {.runtime = runtime, .invoice = add_invoice(runtime)};
    scene.receipt = add_type(runtime, &runtime->application,
                             (struct type_plan){"Ledger.Receipt", &runtime->object, .methods = {"Print"}});
    compile(runtime, &scene.invoice.methods[0]);
    compile(runtime, &scene.invoice.methods[2]);
    compile(runtime, &scene.receipt.methods[0]);
    uint64_t native = add_function(runtime, "PreStubWorker");
    for (size_t i = 0; i < COUNT_OF(scene.workers); i++) {
        scene.workers[i] = add_thread_to_store(runtime);
        call(runtime, scene.workers[i], scene.invoice.methods[0].call);
        call_native(runtime, scene.workers[i], native);
    }
    for (size_t i = 0; i < COUNT_OF(scene.objects); i++)
        scene.objects[i] = new_object(runtime, &scene.invoice);
    return scene;
}

/* Gives the id of the finding that must lead, and the address that it must name. */
static const char *do_damage(struct scene *scene, enum damage damage, uint64_t *address)
{
    struct built_runtime *runtime = scene->runtime;
    switch (damage) {
    case ORPHAN:
        *address = scene->workers[0]->address;
        poke(runtime, runtime->threads[1].link, scene->workers[1]->link, 8);
        return "thread.orphan";
    case WRONG_COUNT:
        /* The next member holds the right number, as the highest count so far does in .NET Core 3.1. */
        poke(runtime, *address = runtime->store + (uint64_t)runtime->shape.store.list + 24, 7 | UINT64_C(4) << 32, 8);
        return "thread-store.inconsistent";
    case CHUNK_POINTER:
        poke(runtime, *address = scene->invoice.chunk, scene->receipt.table, 8);
        return "chunk.bad-method-table";
    case PRECODE_TARGET:
        *address = scene->invoice.methods[2].precode;
        aim_precode(runtime, &scene->invoice.methods[2], scene->receipt.methods[0].code);
        return "precode.wrong-target";
    case CLASS_POINTER:
        set_member(runtime, *address = runtime->exception.table, runtime->shape.table.ee_class, 0x4141414141414140, 8);
        return "method-table.inconsistent";
    case OBJECT_POINTER:
        poke(runtime, *address = scene->objects[20], 0x4141414141414140, 8);
        return "object.bad-method-table";
    default:
        return "crash.signal"; /* every kernel core is of a death */
    }
}

static void analyse(struct scene *scene)
{
    struct target *target = runtime_open(scene->runtime);
    assert_non_null(target->clr);
    scene->analysis = analysis_run(target, &(struct analysis_options){.no_files = true}, NULL);
}

static void end_scene(struct scene *scene)
{
    analysis_free(scene->analysis);
    runtime_free(scene->runtime);
}

static uint64_t evidence_address(const struct finding *finding, const char *key)
{
    const char *text = json_string_value(json_object_get(finding->evidence, key));
    return text ? strtoull(text, NULL, 16) : 0;
}

/* The findings' ids, and how much each check examined. */
static void summarise(struct runtime_shape shape, enum damage damage, enum layout_source source, struct text *summary)
{
    struct scene scene = set_scene(shape);
    uint64_t address = 0;
    const char *expected = do_damage(&scene, damage, &address);
    analyse(&scene);
    assert_int_equal(scene.runtime->target->clr->layout.source, source);
    assert_string_equal(scene.analysis->findings.items[0]->id, expected);
    assert_int_equal(evidence_address(scene.analysis->findings.items[0], "address"), address);
    vector_each (finding, &scene.analysis->findings)
        text_format(summary, "%s ", (*finding)->id);
    vector_each (check, &scene.analysis->checks)
        text_format(summary, "%s=%u ", check->id, (unsigned)check->examined);
    end_scene(&scene);
}

static void checked_build_gives_the_findings_of_its_release(void **state)
{
    for (unsigned variant = 0; variant < 4 * DAMAGE_COUNT; variant++) {
        struct runtime_shape shape = *(const struct runtime_shape *)*state;
        shape = variant % 2 ? on_macos(shape) : shape;
        shape.has_symbols = variant / 2 % 2;
        struct text release = {0}, checked = {0};
        summarise(shape, variant / 4, LAYOUT_BUILTIN, &release);
        summarise(as_checked_build(shape), variant / 4, LAYOUT_CALIBRATED, &checked);
        assert_string_equal(text_string(&checked), text_string(&release));
        text_free(&release);
        text_free(&checked);
    }
}

static void checked_build_has_its_fields_and_frames(void **state)
{
    struct scene scene = set_scene(as_checked_build(*(const struct runtime_shape *)*state));
    analyse(&scene);
    struct target *target = scene.runtime->target;
    const struct field_list *fields = clr_fields(target->clr, scene.invoice.table);
    assert_int_equal(fields->count, 2);
    assert_int_equal(fields->items[1].offset, 8);
    runtime_frames frames = clr_frame_chain(target->clr, target_thread_at(target, scene.workers[0]->address)->managed);
    assert_int_equal(frames.count, 1);
    assert_int_equal(frames.items[0].caller.pc, scene.invoice.methods[0].call);
    vector_free(&frames);
    end_scene(&scene);
}

/* One block of strong handles, in the handle table of .NET 10. */
static size_t count_handles(struct runtime_shape shape, uint64_t second_value)
{
    struct scene scene = set_scene(shape);
    struct built_runtime *runtime = scene.runtime;
    uint64_t table = take_memory(runtime, AREA_MALLOC, 64), segment = take_memory(runtime, AREA_MALLOC, 8192);
    uint64_t map = new_handle(runtime, new_handle(runtime, new_handle(runtime, new_handle(runtime, table))));
    poke(runtime, peek_word(runtime, global_at(runtime, shape.global.gc)) + 232, map, 8);
    poke(runtime, table + 56, segment, 8);
    poke(runtime, segment + 1560, 2, 1);
    poke(runtime, segment + 1680, 0xff, 1);
    poke(runtime, segment + 2006, table, 8);
    poke(runtime, segment + 2016, 1, 1);
    poke_bytes(runtime, segment + 4096, (uint64_t[]){scene.objects[0], second_value}, 16);
    analyse(&scene);
    handle_list handles = {0};
    assert_true(heap_handles(runtime->target->heap, &handles));
    size_t count = handles.count;
    vector_free(&handles);
    end_scene(&scene);
    return count;
}

static void only_a_checked_build_marks_destroyed_handles(void **state)
{
    (void)state;
    assert_int_equal(count_handles(as_checked_build(NET_10), 7), 1);
    assert_int_equal(count_handles(NET_10, 7), 2);
}

/* As up to .NET 6: the text is UTF-16 on the C heap, and a local variable points to it. */
static void fail_assert(struct built_runtime *runtime, struct built_thread *thread, uint64_t function)
{
    char text[256];
    int length = snprintf(text, sizeof text,
                          "\nAssert failure(PID 51410 [0x0000c8d2], Thread: %u [0x%x]): HasPerInstInfo()\n"
                          "    File: /src/coreclr/src/vm/methodtable.h Line: 2908\n    Image: /app/corerun\n\n",
                          (unsigned)thread->os_id, (unsigned)thread->os_id);
    uint64_t wide = take_memory(runtime, AREA_MALLOC, 2 * sizeof text);
    for (int i = 0; i < length; i++)
        set_member(runtime, wide, 2 * i, (uint8_t)text[i], 2);
    call(runtime, thread, function);
    poke(runtime, thread->registers.sp -= 16, wide, 8);
}

static const char *managed_frame_name(struct target *target, struct thread *thread)
{
    vector_each (frame, &thread_stack(target, thread)->frames)
        if (frame->kind == FRAME_MANAGED)
            return frame_place(target, frame, false).name;
    return "";
}

/* dotnet/runtime#32828: a macOS kernel core of a checked .NET 5, with no thread ids and no log. */
static void core_shaped_like_the_founding_case(void **state)
{
    (void)state;
    struct runtime_shape shape = as_checked_build(on_macos(NET_5));
    shape.has_symbols = true;
    struct scene scene = set_scene(shape);
    struct built_runtime *runtime = scene.runtime;
    runtime->has_nano_region = true;
    poke(runtime, scene.invoice.chunk, scene.receipt.table, 8);
    uint64_t asserting = add_function(runtime, "_ZN11MethodTable14GetPerInstInfoEv");
    uint64_t dialog = add_function(runtime, "DbgAssertDialog");
    for (size_t i = 0; i < COUNT_OF(scene.workers); i++) {
        call(runtime, scene.workers[i], asserting);
        fail_assert(runtime, scene.workers[i], dialog);
    }
    call(runtime, scene.workers[1], add_function(runtime, "abort"));
    analyse(&scene);

    assert_string_equal(runtime->target->clr->layout.platform, "osx-x64");
    assert_int_equal(scene.analysis->findings.count, 2);
    const struct finding *chunk = scene.analysis->findings.items[0], *failed = scene.analysis->findings.items[1];
    assert_string_equal(chunk->message, "the MethodDescChunk of Ledger.Invoice has a corrupted MethodTable pointer");
    assert_int_equal(evidence_address(chunk, "address"), scene.invoice.chunk);
    assert_int_equal(evidence_address(chunk, "found"), scene.receipt.table);
    assert_int_equal(evidence_address(chunk, "expected"), scene.invoice.table);
    assert_string_equal(failed->subject, "HasPerInstInfo() | methodtable.h");
    assert_int_equal(chunk->threads.count, 2);
    assert_int_equal(failed->threads.count, 2);
    for (size_t i = 0; i < COUNT_OF(scene.workers); i++) {
        struct thread *thread = target_thread_with_id(runtime->target, scene.workers[i]->os_id);
        assert_string_equal(thread->matched_by, "stack");
        assert_true(finding_names_thread(chunk, thread) && finding_names_thread(failed, thread));
        assert_string_equal(managed_frame_name(runtime->target, thread), "Ledger.Invoice.Post()");
    }
    end_scene(&scene);
}

static void every_macos_release_has_a_builtin_layout(void **state)
{
    (void)state;
    const struct runtime_shape shapes[] = {net_3_threads_and_modules(), NET_5, net_6_threads_and_modules(), NET_8,
                                           NET_10};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct runtime_shape shape = on_macos(shapes[i]);
        struct built_runtime *runtime = runtime_start(&shape);
        struct clr *clr = open_clr(runtime);
        assert_string_equal(clr->layout.platform, "osx-x64");
        assert_int_equal(clr->layout.source, LAYOUT_BUILTIN);
        assert_int_equal(clr_thread_store(clr)->listed_count, 2);
        assert_int_equal(clr_modules(clr)->count, 2);
        runtime_free(runtime);
    }
}

/* The Thread's stack bounds are lost, so nothing joins it to its OS thread. */
static void thread_without_an_id_is_no_orphan(void **state)
{
    struct scene scene = set_scene(on_macos(*(const struct runtime_shape *)*state));
    struct built_runtime *runtime = scene.runtime;
    call(runtime, scene.workers[0], scene.invoice.methods[2].call);
    set_member(runtime, scene.workers[0]->address, runtime->shape.thread.stack_base, 0x2000, 8);
    set_member(runtime, scene.workers[0]->address, runtime->shape.thread.stack_base + 8, 0x1000, 8);
    analyse(&scene);
    assert_int_equal(runtime->target->threads.count, 5);
    assert_null(analysis_find(scene.analysis, FINDING_THREAD_ORPHAN));
    end_scene(&scene);
}

#define WITH_SHAPE(test, shape)                                                                                        \
    {                                                                                                                  \
#test " on " #shape, test, NULL, NULL, (void *)&(shape)                                                        \
    }
#define WITH_EVERY_SHAPE(test) WITH_SHAPE(test, NET_5), WITH_SHAPE(test, NET_8), WITH_SHAPE(test, NET_10)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_EVERY_SHAPE(checked_build_gives_the_findings_of_its_release),
        WITH_EVERY_SHAPE(checked_build_has_its_fields_and_frames),
        cmocka_unit_test(every_macos_release_has_a_builtin_layout),
        WITH_EVERY_SHAPE(thread_without_an_id_is_no_orphan),
        cmocka_unit_test(only_a_checked_build_marks_destroyed_handles),
        cmocka_unit_test(core_shaped_like_the_founding_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
