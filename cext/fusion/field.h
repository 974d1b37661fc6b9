/* What data_term.c and field.c share. */
#pragma once
#include <math.h>
#include <stdlib.h>

#include "api.h"

#define CELL_M (FUSION_CELL_MM / 1000.f)
enum { MARGIN = 5 };

typedef struct {
    float nats, trust, dx, dy, z, score, body; /* what a top at (dx, dy) says of a cell */
    int cut;
} vote;

typedef struct {
    int cell;
    vote best; /* of the camera being added */
    float data, odds, rank, crowding; /* odds: data and past; crowding: the expected number of people in the way */
    float bulk;                       /* the best that any one camera makes of a body here */
    float weight, whole_weight, x, y, z, whole_z, score, body, radius; /* sums over the tops near it, until `locate` */
} candidate;

typedef struct {
    float *q; /* dense, and 0 but for the candidates */
    candidate *candidates;
    int count;
} slice;

struct fusion_field {
    int columns, rows, capacity, touched_count, *slots, *order; /* slots: a cell's candidate, counted from 1 */
    int *touched;
    float *data; /* dense, and 0 but for the touched cells */
    slice older, old, fresh;
    fusion_options options;
    fusion_motion motion;
};

static inline int inside(const fusion_field *field, int column, int row) {
    return column >= MARGIN && column < field->columns - MARGIN && row >= MARGIN && row < field->rows - MARGIN;
}

/* The coming tick's candidate for a cell, made if need be; NULL once there is no room. */
static inline candidate *nominate(fusion_field *field, int cell) {
    slice *fresh = &field->fresh;
    if (!field->slots[cell]) {
        if (fresh->count == field->capacity) return NULL;
        fresh->candidates[fresh->count] = (candidate){.cell = cell};
        field->slots[cell] = ++fresh->count;
    }
    return fresh->candidates + field->slots[cell] - 1;
}
