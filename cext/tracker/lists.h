/* Lists that grow. One is any struct of `items`, `count` and `room`, and all zeros is an empty one. */
#pragma once
#include <stdlib.h>
#include <string.h>

#define LIST(type)       \
    struct {             \
        type *items;     \
        int count, room; \
    }

/* The blocks are a few kilobytes. A system that cannot give so little would not let Python report it either. */
static inline void *or_abort(void *memory) {
    if (!memory) abort();
    return memory;
}

static inline void *with_room(void *items, int count, int *room, size_t item_size) {
    if (count < *room) return items;
    *room = 2 * count + 2;
    return or_abort(realloc(items, *room * item_size));
}

#define ITEM_SIZE(list) sizeof(__typeof__(*(list).items))

/* A new last item, to be assigned to. */
#define APPENDED(list) \
    (*((list).items = with_room((list).items, (list).count, &(list).room, ITEM_SIZE(list)), \
       (list).items + (list).count++))

/* Keeps the order of the others. */
#define REMOVE_AT(list, index) \
    memmove((list).items + (index), (list).items + (index) + 1, (--(list).count - (index)) * ITEM_SIZE(list))

/* `it` points to each item in turn. The list must not change meanwhile. */
#define FOR_EACH(it, list) \
    for (__typeof__((list).items + 0)(it) = (list).items; (it) != (list).items + (list).count; (it)++)
