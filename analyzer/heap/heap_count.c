/*
 * Each object's address waits for the one before, and a processor can wait for several as fast as for one. So a stretch
 * is walked in lanes, whose starts are guessed. A lane counts only if the walk before it arrives exactly at its start.
 */
#include "heap/heap_walk.h"

enum {
    LANE_COUNT = 4,
    SHORTEST_LANE = 16 << 10,
    LONGEST_LANE = 256 << 10,
    GUESS_RANGE = 4 << 10,
    LANE_PREFETCH_DISTANCE = 1024,
};

/* In the walker's window. */
struct lane {
    const uint8_t *start, *next, *end;
};

static const uint8_t *bytes_at(const struct heap_walker *walker, uint64_t address)
{
    return walker->window + (address - walker->window_start);
}

static uint64_t address_of(const struct heap_walker *walker, const uint8_t *bytes)
{
    return walker->window_start + (uint64_t)(bytes - walker->window);
}

static inline uint64_t table_at(const uint8_t *object)
{
    uint64_t table;
    memcpy(&table, object, sizeof table);
    return table;
}

/* 0 unless the walker knows the object's type. */
static inline uint64_t size_at(struct heap_walker *walker, const uint8_t *object, uint64_t length_offset)
{
    uint32_t length;
    memcpy(&length, object + length_offset, sizeof length);
    const struct object_sizes *sizes = heap_walker_sizes(walker, table_at(object));
    if (__builtin_expect(sizes->method_table != table_at(object), false))
        return 0;
    return object_size_of(sizes, length);
}

/* NULL when nothing near looks like an object. */
static const uint8_t *guess_object(struct heap_walker *walker, const uint8_t *from)
{
    for (const uint8_t *bytes = from; bytes < from + GUESS_RANGE; bytes += sizeof(uint64_t))
        if (size_at(walker, bytes, walker->length_offset))
            return bytes;
    return NULL;
}

static bool lay_out_lanes(struct heap_walker *walker, uint64_t limit, struct lane *lanes)
{
    uint64_t until = walker->clear_until < limit ? walker->clear_until : limit;
    uint64_t length = until > walker->address ? (until - walker->address) / LANE_COUNT / 8 * 8 : 0;
    if (length < SHORTEST_LANE)
        return false;
    length = length < LONGEST_LANE ? length : LONGEST_LANE;
    const uint8_t *origin = bytes_at(walker, walker->address), *start = origin;
    for (size_t i = 0; i < LANE_COUNT && start; i++) {
        const uint8_t *end = origin + (i + 1) * length;
        lanes[i] = (struct lane){start, start, i + 1 < LANE_COUNT ? guess_object(walker, end) : end};
        start = lanes[i].end;
    }
    return start;
}

/* Gives the number of objects that each lane has passed. No lane passes its last one. */
static uint64_t walk_in_step(struct heap_walker *walker, struct lane *lanes)
{
    const uint64_t length_offset = walker->length_offset;
    for (uint64_t steps = 0;; steps++) {
        uint64_t sizes[LANE_COUNT];
#pragma GCC unroll 4
        for (size_t i = 0; i < LANE_COUNT; i++) {
            const uint8_t *object = lanes[i].next;
            __builtin_prefetch((const void *)((uintptr_t)object + LANE_PREFETCH_DISTANCE));
            sizes[i] = size_at(walker, object, length_offset);
            if (__builtin_expect(!sizes[i], false) && table_at(object) % 8 == 0 &&
                heap_walker_learn(walker, table_at(object)) == VALID)
                sizes[i] = size_at(walker, object, length_offset);
            if (sizes[i] - 1 >= (uint64_t)(lanes[i].end - object) - 1)
                return steps;
        }
#pragma GCC unroll 4
        for (size_t i = 0; i < LANE_COUNT; i++)
            lanes[i].next += sizes[i];
    }
}

static uint64_t count_one_by_one(struct heap_walker *walker, uint64_t limit)
{
    uint64_t count = 0;
    for (struct heap_object object; walker->address < limit && heap_walk_next(walker, &object);)
        count++;
    return count;
}

/* Stops at the first wrong guess. */
static uint64_t count_lanes(struct heap_walker *walker, struct lane *lanes)
{
    uint64_t steps = walk_in_step(walker, lanes), count = 0;
    const uint8_t *window = walker->window;
    for (const struct lane *lane = lanes; lane < lanes + LANE_COUNT; lane++) {
        struct heap_object object;
        if (walker->window != window || walker->address != address_of(walker, lane->start))
            break;
        uint64_t end = address_of(walker, lane->end);
        walker->address = address_of(walker, lane->next);
        /* Only a walk from the lane's start can tell which object comes before a damaged one. */
        if (!heap_walk_next(walker, &object)) {
            walker->address = address_of(walker, lane->start);
            return count + count_one_by_one(walker, end);
        }
        count += steps + 1 + count_one_by_one(walker, end);
    }
    return count;
}

uint64_t heap_walk_count(struct heap_walker *walker, uint64_t limit)
{
    uint64_t count = 0;
    for (struct heap_object object; walker->address < limit && heap_walk_next(walker, &object);) {
        struct lane lanes[LANE_COUNT];
        uint64_t plain_end = limit - walker->address > SHORTEST_LANE ? walker->address + SHORTEST_LANE : limit;
        count++;
        if (walker->address < limit)
            count +=
                lay_out_lanes(walker, limit, lanes) ? count_lanes(walker, lanes) : count_one_by_one(walker, plain_end);
    }
    return count;
}
