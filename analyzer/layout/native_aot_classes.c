/* Classes of the framework as NativeAOT lays them out on x64. The tests compare each with the symbol files. */
#include "layout/native_aot.h"

// clang-format off
static const struct aot_known_class CLASSES[] = {
    {8, 8, "System.Threading.Lock", 40, false, "_lazyEvent:ref:8 _owningThreadId:i4:16 _recursionCount:u4:20 _state:i4:24"},
    {9, 10, "System.Threading.Lock", 40, false, "_waitEvent:ref:8 _owningThreadId:u4:16 _state:u4:20 _recursionCount:u4:24"},
};
// clang-format on

const struct aot_known_class *aot_known_class(const struct aot_release *release, const char *name)
{
    for (const struct aot_known_class *class = CLASSES; class < CLASSES + COUNT_OF(CLASSES); class ++)
        if (class->first_major <= release->major && release->major <= class->last_major &&
            strcmp(class->name, name) == 0)
            return class;
    return NULL;
}
