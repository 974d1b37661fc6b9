/* Floor evidence (on an appliance) and mean-field inference (on the aggregator). Lengths are metres.
   Grids are row-major, and cell (column, row) is centred on (column, row) times the cell's side. */
#pragma once
#include <stdint.h>

enum {
    FUSION_CELL_MM = 165,
    FUSION_STEPS_PER_NAT = 2, /* a grid's cells are log-odds in these steps; 0 says nothing */
    FUSION_STATURES = 4,
    FUSION_MODEL_HEIGHTS = 48, /* the person model's table: heights in steps of 5 cm... */
    FUSION_MODEL_RADII = 64,   /* ...by squared distances from its axis, out to FUSION_MODEL_REACH_MM */
    FUSION_MODEL_REACH_MM = 400
};

typedef struct {
    int column0, row0, columns, rows;
} fusion_window;

typedef struct {
    int stride, width, height; /* stride: samples from one row to the next */
    float fx, fy, cx, cy, depth_unit_m, height_m, range_m;
    float rotation[9]; /* camera axes to floor axes */
} fusion_camera;

/* A head, or the top of something, as a grid carries it. */
typedef struct {
    int16_t x_mm, y_mm, z_mm, score_percent, body_percent, cut;
} fusion_top;

/* Fill `cells` with the log-odds that a person stands on each. A sample is foreground if 0 < sample < limit.
   `model` is [heights][radii][statures]: the nats that a square metre of surface there earns, from the side.
   `scratch` has room for FUSION_STATURES floats a cell. */
void fusion_evidence(const fusion_camera *camera, const uint16_t *samples, const uint16_t *limit, const float *statures,
                     const float *model, const fusion_top *tops, int top_count, fusion_window window, float *scratch,
                     int8_t *cells);

/* Where an appliance's floor frame lies in the field's. */
typedef struct {
    float x, y, cos, sin;
} fusion_place;

typedef struct {
    float x, y, z, score, body;
    int cut;
} fusion_person;

typedef struct {
    float birth, stay; /* a tick's chance that someone appears on a cell, and that someone stays on theirs */
    float past_weight, future_weight;
    float head_radius_m, body_radius_m; /* the room that a person takes, with and without a head to place them by */
} fusion_options;

typedef struct fusion_field fusion_field;

/* `capacity` bounds the cells that may hold someone in one tick. Returns NULL without memory. */
fusion_field *fusion_new(int columns, int rows, int capacity, fusion_options options);
void fusion_free(fusion_field *field);

/* Add one appliance's grid to the coming tick. Whatever falls outside the field is left out. */
void fusion_add(fusion_field *field, fusion_place place, fusion_window window, const int8_t *cells,
                const fusion_top *tops, int top_count);

/* Infer the tick, write at most `room` people and return their number. With a future weight, they are the people of
   the tick before. */
int fusion_update(fusion_field *field, fusion_person *people, int room);

/* Write (x, y, probability) for at most `room` cells of the tick last returned; every other cell is as good as 0. */
int fusion_map(const fusion_field *field, float *cells, int room);

/* The temporal terms, in nats, for the cell that the pointers are at. They read up to two cells round it. */
typedef struct {
    float log_on[2][9], log_off[2][9]; /* by the cell's own state a tick ago, and how many neighbours were occupied */
} fusion_motion;

void fusion_motion_init(fusion_motion *motion, float birth, float stay);
float fusion_past(const fusion_motion *motion, const float *previous, int stride);
float fusion_future(const fusion_motion *motion, const float *current, const float *next, int stride);
