#include "target/summary.h"

#include "heap/gc_heap.h"

struct target_summary target_summarize(struct target *target)
{
    struct target_summary summary = {0};
    if (target->clr) {
        summary.runtime_version = clr_version(target->clr);
        summary.runtime_kind = clr_kind_name(target->clr);
        summary.is_coreclr = !target->clr->seam;
        summary.layout_source = layout_source_name(target->clr->layout.source);
        summary.layout_remark = target->clr->layout.source == LAYOUT_CALIBRATED ? "layout calibrated on the dump"
                                : target->clr->layout.source == LAYOUT_DWARF    ? "layout from DWARF"
                                                                                : NULL;
        summary.heap_saved = heap_shape(target->heap)->saved;
        vector_each (segment, &heap_shape(target->heap)->segments)
            summary.heap_size += segment->end - segment->start;
    } else if (target->runtime_image) {
        summary.runtime_version = runtime_image_version(target->runtime_image, &target->arena);
    }
    vector_each (thread, &target->threads)
        summary.managed_threads += thread->os && thread->managed;
    return summary;
}
