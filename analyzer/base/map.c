#include "base/map.h"

#include <stdlib.h>

#include "base/arena.h"

struct map_slot {
    uint64_t key;
    union {
        void *value;
        uint64_t address;
    };
};

static struct map_slot *find_slot(const struct map *map, uint64_t key)
{
    uint64_t hash = (key ^ (key >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    size_t mask = map->capacity - 1;
    size_t index = (size_t)(hash >> 32) & mask;
    while (map->slots[index].key && map->slots[index].key != key)
        index = (index + 1) & mask;
    return &map->slots[index];
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 4 : 16;
    map->slots = allocate(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *find_slot(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? find_slot(map, key)->value : NULL;
}

bool map_has(const struct map *map, uint64_t key)
{
    return map->capacity && find_slot(map, key)->key;
}

static void put(struct map *map, struct map_slot entry)
{
    if (!entry.key)
        return;
    if (map->count * 2 >= map->capacity)
        grow(map);
    struct map_slot *slot = find_slot(map, entry.key);
    map->count += !slot->key;
    *slot = entry;
}

void map_put(struct map *map, uint64_t key, void *value)
{
    put(map, (struct map_slot){.key = key, .value = value});
}

uint64_t map_get_address(const struct map *map, uint64_t key)
{
    return map->capacity ? find_slot(map, key)->address : 0;
}

void map_put_address(struct map *map, uint64_t key, uint64_t address)
{
    put(map, (struct map_slot){.key = key, .address = address});
}

bool map_add(struct map *map, uint64_t key)
{
    if (!key || map_has(map, key))
        return false;
    map_put(map, key, NULL);
    return true;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
