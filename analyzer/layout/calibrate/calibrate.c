#include "layout/calibrate/calibrate.h"

#include "layout/calibrate/probe.h"

void layout_calibrate(struct process *process, const address_list *roots, struct layout *found)
{
    struct calibration state = {.process = process, .roots = roots, .found = found};
    calibrate_threads(&state);
    if (calibrate_types(&state)) {
        calibrate_methods(&state);
        calibrate_modules(&state);
    }
    vector_free(&state.threads);
    vector_free(&state.types);
}
