/* Floor evidence (on an appliance) and mean-field inference (on the aggregator). Lengths are metres.
   Grids are row-major, and cell (column, row) is centred on (column, row) times the cell's side. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "../detector/api.h"

enum {
    FUSION_CELL_MM = 165,
    FUSION_STEPS_PER_NAT = 2, /* a grid's cells are log-odds in these steps; 0 says nothing */
    FUSION_STATURES = 4,
    /* The person model's table: heights, by squared distances from its axis out to its reach. */
    FUSION_MODEL_HEIGHTS = 48,
    FUSION_MODEL_HEIGHTS_PER_M = 20,
    FUSION_MODEL_RADII = 64,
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

typedef struct {
    int16_t x_mm, y_mm;
} fusion_corner;

/* Where an appliance's floor frame lies in the site's. Appliances of one group are known to agree with each other. */
typedef struct {
    float x, y, cos, sin;
    int group;
} fusion_place;

typedef struct fusion_field fusion_field;

/* `capacity` bounds the tops and expected people of one tick. Returns NULL without memory. */
fusion_field *fusion_new(int capacity, float past_weight, float future_weight);
void fusion_free(fusion_field *field);

/* A tick is these four in order: begin, every grid's tops, every grid's cells, infer.
   `step_s` is the time since the last tick, and `late_s` how long after this one the tops were seen. */
void fusion_begin(fusion_field *field, float step_s);
void fusion_add_tops(fusion_field *field, const fusion_place *place, float late_s, const fusion_top *tops, int count);
void fusion_add_cells(fusion_field *field, const fusion_place *place, fusion_window window, const int8_t *cells,
                      const fusion_corner *footprint, int corners);

/* Write at most `room` people and return their number. With a future weight, they are those of the tick before. */
int fusion_infer(fusion_field *field, DsTop *people, int room);

/* Write (x, y, probability) for at most `room` cells of the tick last returned; every other cell is as good as 0. */
int fusion_map(const fusion_field *field, float *cells, int room);
