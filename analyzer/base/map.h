/* A hash map from non-zero 64-bit keys, mostly addresses, to pointers. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

/* NULL when the key is absent. */
void *map_get(const struct map *map, uint64_t key);
bool map_has(const struct map *map, uint64_t key);
/* Key 0 is ignored. */
void map_put(struct map *map, uint64_t key, void *value);
/* For maps whose values are addresses in the dump. 0 when the key is absent. */
uint64_t map_get_address(const struct map *map, uint64_t key);
void map_put_address(struct map *map, uint64_t key, uint64_t address);
/* Use as a set or a cycle guard: true the first time that a non-zero key is added. */
bool map_add(struct map *map, uint64_t key);
void map_free(struct map *map);
