/*
 * The runtime in a dumped process. Its structures are read through the layout, on first use, and none is trusted.
 * Everything that this layer returns lives as long as the clr, unless it says otherwise.
 */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "layout/layout.h"

struct clr {
    struct process *process;
    struct image *image;
    struct layout layout;
    struct arena arena;
    const struct seam *seam; /* NULL for CoreCLR; see seam.h */
    void *seam_state;

    /* What salvage.c found in place of lost globals: their values by key, and the RangeSections. */
    struct map found_globals;
    address_list found_sections;

    /* Caches, each owned by the file of its name. */
    const char *version;
    struct module_list *modules;
    struct type_list *types;
    struct thread_store *thread_store;
    struct map module_at, method_table_validity, chunk_owner, listed_chunk_owner, code_at, fcall_at, exception_at;
    struct map type_name, short_type_name, method_name, fields, constructed_type, composite_at;
    bool dump_kind_known, is_mini_dump;
    uint64_t last_valid_method; /* many threads wait in one P/Invoke */
    uint64_t search_steps;
    bool chunks_listed, fcalls_listed;
};

/*
 * NULL when there is no usable runtime: `image` is then the runtime's library if there is one, and the error says why
 * it cannot be read. `preferred` may be NULL.
 */
struct clr *clr_open(struct process *process, const struct layout *preferred, struct image **image,
                     struct error *error);
struct clr *clr_create(struct process *process, struct image *image, const struct layout *layout);
/* The same runtime in another view of the same dump, with caches of its own. */
struct clr *clr_open_again(const struct clr *clr, struct process *process);
void clr_close(struct clr *clr);

/* CoreCLR or NativeAOT. */
const char *clr_kind_name(const struct clr *clr);
/* 10.0.12, or as much of it as the dump tells. */
const char *clr_version(struct clr *clr);
/* The same from the library's folder alone, or NULL. */
const char *runtime_image_version(const struct image *image, struct arena *arena);

static inline bool clr_has(const struct clr *clr, enum layout_key key)
{
    return clr->layout.has[key];
}

/* An offset, size or constant, or the address of a global; 0 when the layout lacks it. */
static inline uint64_t clr_value_or_zero(const struct clr *clr, enum layout_key key)
{
    return clr->layout.value[key];
}

/* False, with a value of 0, when `base` is null, or the layout or the dump lacks the member. */
static inline bool clr_read(struct clr *clr, uint64_t base, enum layout_key member, uint64_t *value)
{
    return layout_read(&clr->layout, clr->process, base, member, value);
}

/* These give 0 for what is absent, so use them only where absent and zero call for the same. */
static inline uint64_t clr_read_or_zero(struct clr *clr, uint64_t base, enum layout_key member)
{
    uint64_t value;
    clr_read(clr, base, member, &value);
    return value;
}

static inline uint64_t clr_pointer_or_zero(struct clr *clr, uint64_t address)
{
    uint64_t value = 0;
    if (address)
        process_read_u64(clr->process, address, &value);
    return value;
}

uint64_t clr_global_or_zero(struct clr *clr, enum layout_key global);
/* NULL when absent. */
const char *clr_utf8(struct clr *clr, uint64_t address);

/* createdump's mini and triage dumps hold only what it looked at. */
bool clr_is_mini_dump(struct clr *clr);
/* Whether the dump holds all that the runtime allocated. */
bool clr_memory_is_whole(struct clr *clr);
/* Whether a search whose result is cached may go on after that many steps. */
bool clr_may_search(struct clr *clr, uint64_t steps);
/* True when no structure can lie at the address: as opposed to one that the dump merely lacks. */
bool clr_pointer_is_wild(struct clr *clr, uint64_t address);
