/* Usage: rtdump-fuzz --target=NAME [LIBFUZZER_ARGUMENT]... */
#include <stdio.h>

#include "read_trace.h"
#include "targets.h"

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer's interface
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

static const struct fuzz_target *target;
static bool takes_patches;
static enum sample_kind kind;
static read_trace reads[SAMPLES_OF_A_KIND];
static address_list first_of_reader[SAMPLES_OF_A_KIND]; /* indices into `reads`, and then its count */

static void trace_samples(void)
{
    for (unsigned sample = 0; sample < SAMPLES_OF_A_KIND; sample++) {
        reads[sample] = trace_report(sample_get(kind, sample)->copy.path);
        const struct traced_read *items = reads[sample].items;
        for (size_t i = 0; i <= reads[sample].count; i++)
            if (!i || i == reads[sample].count || items[i].reader != items[i - 1].reader)
                vector_push(&first_of_reader[sample], i);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static const char option[] = "--target=";
    for (int i = 1; i < *argc; i++)
        if (starts_with((*argv)[i], option))
            target = fuzz_target_named((*argv)[i] + strlen(option));
    if (!target) {
        fputs("rtdump-fuzz: name one of the targets with --target=\n", stderr);
        exit(2);
    }
    takes_patches = target->run == fuzz_report || target->run == fuzz_real_report;
    kind = target->run == fuzz_report ? SAMPLE_BUILT : SAMPLE_REAL;
    if (takes_patches)
        trace_samples();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target->run((struct bytes){data, size});
    return 0;
}

static size_t below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) % limit;
}

/* A member that is read once is as likely to be hit as one that is read in every type. */
static struct patch random_patch(uint8_t sample, unsigned *seed)
{
    const uint64_t *range = &first_of_reader[sample].items[below(seed, first_of_reader[sample].count - 1)];
    const struct traced_read *read = &reads[sample].items[range[0] + below(seed, range[1] - range[0])];
    const struct traced_read *other = &reads[sample].items[range[0] + below(seed, range[1] - range[0])];
    struct bytes file = sample_get(kind, sample)->original->file;
    uint64_t old = bytes_u64(file, read->offset);
    const uint64_t values[] = {
        0,
        UINT64_MAX,
        UINT64_MAX >> below(seed, 64),
        old ^ UINT64_C(1) << below(seed, 8 * (size_t)read->size),
        bytes_u64(file, other->offset),
        read->address - 8 * below(seed, 8),
    };
    struct patch patch = {(uint32_t)read->offset, (uint8_t)read->size, PATCH_WRITE, sample, 0, 0};
    patch.value = values[below(seed, COUNT_OF(values))];
    size_t chance = below(seed, 40);
    if (chance == 0)
        patch.kind = PATCH_CUT;
    if (chance > 34)
        patch = (struct patch){(uint32_t)below(seed, LAYOUT_KEY_COUNT), 0, PATCH_LAYOUT, sample, 0, values[chance % 3]};
    return patch;
}

/* Nearly all of a dump is never read, so blind changes to the offsets of patches would be wasted. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    struct patch patch = {.sample = (uint8_t)below(&seed, SAMPLES_OF_A_KIND)};
    if (!takes_patches || capacity < sizeof patch)
        return LLVMFuzzerMutate(data, size, capacity);
    size_t count = size / sizeof patch;
    if (count)
        memcpy(&patch, data, sizeof patch);
    for (size_t left = 1 + below(&seed, 4); left; left--) {
        size_t place = count && (count == capacity / sizeof patch || below(&seed, 2)) ? below(&seed, count) : count++;
        patch = random_patch(patch.sample % SAMPLES_OF_A_KIND, &seed);
        memcpy(data + place * sizeof patch, &patch, sizeof patch);
    }
    return count * sizeof patch;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
