/* What the stages share. tops.c drives them: points.c, objects.c, head.c, shape.c, verdict.c. */
#pragma once
#include <math.h>

#include "kernels.h"
#include "top.h"

#define LOWEST_M 0.5f     /* nothing lower tells a person from a thing */
#define HIGHEST_M 2.35f   /* a tall person in a hat */
#define CELL_M 0.04f      /* of the plan view */
#define CAP_M 0.13f       /* how far a head's cap reaches below its top */
#define TALLER_M 0.04f    /* a cell that rises this far above a top belongs to something else */
#define TALLEST_M 7       /* over the lowest step of a flight */
#define TOO_CLOSE_M 0.12f /* a nearer reading is dirt or a cover on the lens */
#define AT_THE_LENS_M 0.01f /* the least depth that is divided by */
#define SURE_SCORE 0.85f /* a top that passes the tests this well is a head whatever is round it */
#define TINY 1e-6f       /* keeps a divisor from being 0 */
#define FIXED_ONE 65536  /* a share of 1, in the kernels' fixed point */

/* On x86 such a function is compiled twice from its one source, with all that it calls, and the loader picks the copy
 * for AVX2 if it can. Both give the same bits. Every aarch64 processor has NEON, so there one copy does. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WIDE __attribute__((target_clones("avx2", "default"), flatten))
#else
#define WIDE
#endif

enum {
    PLAN_SIDE = 416, /* cells, centred beneath the camera */
    PLAN_RIM = 48,   /* kept empty, so that a search round a cell needs no bounds */
    REGION_CELLS = 9,
    MAX_REGION_CELLS = (2 * REGION_CELLS + 1) * (2 * REGION_CELLS + 1),
    MAX_POINTS = 30031, /* no power of two, or the lists would all compete for one part of the cache */
    MAX_PEAKS = 256,
    PROBE_COLUMNS = 32,
    PROBE_ROWS = 24,
    PROBES = PROBE_COLUMNS * PROBE_ROWS,
    SPOT_COLUMNS = 64,
    SPOT_ROWS = 32,
    SPOTS = SPOT_COLUMNS * SPOT_ROWS,
};

typedef float Vector __attribute__((vector_size(16)));
typedef int Ints __attribute__((vector_size(16)));

/* The foreground samples that become points. */
typedef struct {
    float spacing_m;   /* to which they were thinned; 0 if the background has changed since */
    int count, wanted; /* more are wanted if there is no room for all */
    uint16_t rows[MAX_POINTS], columns[MAX_POINTS], depths[MAX_POINTS];
} Marks;

/* The same in the floor frame, numbered from 1. */
typedef struct {
    float x[MAX_POINTS + 1], y[MAX_POINTS + 1], z[MAX_POINTS + 1], area_m2[MAX_POINTS + 1];
    int ticks[MAX_POINTS + 1];        /* z as a whole number */
    int places[MAX_POINTS + 1];       /* in the plan view */
    uint16_t earlier[MAX_POINTS + 1]; /* the next on its cell's list */
} Points;

/* An occupied cell of the plan view. Cell 0 stands for every empty one. */
typedef struct {
    union {
        Vector top; /* its highest point */
        struct {
            int highest, lowest; /* until that is known: see fill_plan */
        };
    };
    float bottom_m, area_m2;
    int place;           /* row * PLAN_SIDE + column */
    uint16_t last_point; /* starts the list of its points near the top; 0 ends a list */
} Cell;

/* The occupied cells round a place that no top has taken. */
typedef struct {
    int count;
    uint16_t cells[MAX_REGION_CELLS + 1];
} Region;

/* A local maximum of the plan view. */
typedef struct {
    DsTop top;
    int cell;
    DsMeasures measures;
} Peak;

/* What the network makes of a top. */
typedef struct {
    float body;         /* from -1 to 1: whether it is the top that stands for a person */
    float x_m, y_m, z_m; /* from the top to that person's head */
    float doubt_m;      /* how far out that place is likely to be */
} Verdict;

/* A top of the frame before, whose verdict may serve again. */
typedef struct {
    DsTop top;
    Verdict verdict;
    float step_x_m, step_y_m; /* since the frame before that */
    bool has_stepped, is_continued;
    float age_s, good_for_s; /* of the verdict */
} Known;

/* Four probes of the floor: their rays at a depth of 1 m, and their depths. */
typedef struct {
    Vector x, y, depth_m, inverse;
} Probes;

/* The lattice in which movers.c looks for change. */
typedef struct {
    uint16_t now[SPOTS], usual[SPOTS];
    uint8_t votes[SPOTS], marks[SPOTS];
} Spots;

/* The part of the picture that a person fills, and their nearest and farthest depths. */
typedef struct {
    int left, right, top, bottom;
    uint16_t front, depth;
} Box;

struct DsDetector {
    DsGrid grid;
    const Kernels *kernels;
    int frame_width, step;
    uint16_t *horizon; /* the farthest background: beyond is too far, or too near the floor, to matter */
    uint16_t *rival, *evidence, *held_row;
    uint16_t *foreground; /* the samples, with 0 for those of the background */
    Vector *column_rays; /* with a row's share, the floor-frame direction of a sample, per depth unit */

    float rotation[9], height_m; /* within the detector, heights are over the lowest ground */
    float range_m;               /* of a top, along the optical axis */
    DsStairs stairs;
    float interval_s; /* between the last two frames */
    float age_s; /* of the background; negative before its first frame */
    float rows_due;
    int next_row, held_count;
    Box held[DS_MAX_TOPS];

    int effort; /* roughly, the cells and points looked at for this frame's peaks */
    int cell_count, peak_count;
    Marks marks;
    Points points;
    Cell cells[MAX_POINTS + 2];
    uint16_t plan[PLAN_SIDE * PLAN_SIDE]; /* indices of cells; 0 if empty, or taken by a top */
    uint16_t queue[MAX_POINTS + 1];
    Peak peaks[MAX_PEAKS];
    Peak found[DS_MAX_TOPS];
    int found_count, known_count;
    Known known[DS_MAX_TOPS];
    float shape_across_m[DS_SHAPE_PIXELS], shape_up_m[DS_SHAPE_PIXELS]; /* where each pixel of a shape looks */
    Probes probes[PROBES / 4];
    float last_probed_m[PROBES];
    bool is_steady[PROBES]; /* between the last two looks */
    Spots spots;
};

Box box_round(const DsDetector *detector, const DsTop *person); /* whose z is their stature */
void forget_background(DsDetector *detector);
void collect_points(DsDetector *detector);
void find_peaks(DsDetector *detector);
void gather_region(DsDetector *detector, const DsTop *round, Region *region);
float take_region(DsDetector *detector, const DsTop *round, const Region *region);
void judge_head(DsDetector *detector, Peak *peak, const Peak *twin, Region *region);
void find_candidates(DsDetector *detector);
void lay_out_shapes(DsDetector *detector);
void take_shape(const DsDetector *detector, const Peak *peak, DsShape *shape);
Verdict weigh_shape(const DsDetector *detector, const Peak *peak);
bool is_cut_off(const DsDetector *detector, Vector point);
float hidden_share(const DsDetector *detector, const DsTop *top);
float embedded_share(const DsDetector *detector, const DsTop *top);
float clearance_m(const DsDetector *detector, const DsTop *top);

/* Each is one instruction, but only if it is spelt with that processor's rule for NaNs, which cannot arise here. */
#ifdef __aarch64__
static inline float smaller(float a, float b) { return fminf(a, b); }
static inline float larger(float a, float b) { return fmaxf(a, b); }
#else
static inline float smaller(float a, float b) { return a < b ? a : b; }
static inline float larger(float a, float b) { return a > b ? a : b; }
#endif
static inline float clamp(float value, float low, float high) { return smaller(larger(value, low), high); }
static inline float square(float value) { return value * value; }

/* 0 up to `from`, 1 from `to` on, whichever of them is the greater. */
static inline float ramp(float value, float from, float to) { return clamp((value - from) / (to - from), 0, 1); }

static inline bool is_within(const DsTop *one, const DsTop *other, float distance_m) {
    return square(one->x - other->x) + square(one->y - other->y) < square(distance_m);
}

/* The level unit vector from beneath the camera towards a top. */
static inline Vector ahead_of(const DsTop *top) {
    Vector way = {top->x, top->y + TINY};
    return way / sqrtf(square(way[0]) + square(way[1]) + square(TINY));
}

static inline uint16_t to_units(const DsDetector *detector, float metres) {
    return (uint16_t)clamp(metres / detector->grid.camera.depth_unit_m + 0.5f, 0, UINT16_MAX);
}

static inline int plan_index(float metres) { return (int)(metres * (1 / CELL_M) + PLAN_SIDE / 2); }
static inline int plan_place(float x, float y) { return plan_index(y) * PLAN_SIDE + plan_index(x); }

static inline Vector row_ray(const DsDetector *detector, int row) {
    const float *r = detector->rotation;
    const DsCamera *camera = &detector->grid.camera;
    return ((Vector){r[1], r[4], r[7]} * ((row - camera->cy) / camera->fy) + (Vector){r[2], r[5], r[8]}) *
           camera->depth_unit_m;
}

/* The point in the floor frame that a sample shows. */
static inline Vector point_at(const DsDetector *detector, int row, int column) {
    float depth = detector->grid.samples[row * detector->grid.stride + column];
    return (Vector){0, 0, detector->height_m} + (row_ray(detector, row) + detector->column_rays[column]) * depth;
}

/* x, y, z and area. */
static inline Vector point_numbered(const DsDetector *detector, int number) {
    const Points *points = &detector->points;
    return (Vector){points->x[number], points->y[number], points->z[number], points->area_m2[number]};
}

static inline float ground_at(const DsDetector *detector, float x, float y) {
    const DsStairs *stairs = &detector->stairs;
    float aside_m = x * stairs->up_y - y * stairs->up_x;
    if (aside_m <= stairs->left_m || aside_m >= stairs->right_m) return -stairs->low_m;
    float slope_m = stairs->origin_m + stairs->slope * (x * stairs->up_x + y * stairs->up_y);
    return clamp(slope_m, stairs->low_m, stairs->high_m) - stairs->low_m;
}

static inline float stature_of(const DsDetector *detector, const DsTop *top) {
    return top->z - ground_at(detector, top->x, top->y);
}

/* The highest point of a peak, as a top that has yet to be judged. */
static inline DsTop summit_of(const DsDetector *detector, const Peak *peak) {
    Vector summit = detector->cells[peak->cell].top;
    return (DsTop){.x = summit[0], .y = summit[1], .z = summit[2]};
}

static inline int probe_row(const DsDetector *detector, int index) {
    return (2 * index + 1) * detector->grid.camera.height / (2 * PROBE_ROWS);
}

static inline int probe_column(const DsDetector *detector, int index) {
    return (2 * index + 1) * detector->grid.camera.width / (2 * PROBE_COLUMNS);
}

/* A floor-frame direction in camera axes. */
static inline Vector to_camera(const DsDetector *detector, Vector way) {
    const float *r = detector->rotation;
    return (Vector){r[0], r[1], r[2]} * way[0] + (Vector){r[3], r[4], r[5]} * way[1] +
           (Vector){r[6], r[7], r[8]} * way[2];
}

/* (column, row, depth in metres) of a floor-frame point. One behind the camera lands far outside the picture. */
static inline Vector project(const DsDetector *detector, float x, float y, float z) {
    const DsCamera *camera = &detector->grid.camera;
    Vector point = to_camera(detector, (Vector){x, y, z - detector->height_m});
    float depth_m = larger(point[2], AT_THE_LENS_M);
    return (Vector){point[0] / depth_m * camera->fx + camera->cx, point[1] / depth_m * camera->fy + camera->cy,
                    depth_m};
}

/* The index of the sample at a projected point, or -1 outside the picture. */
static inline int sample_at(const DsDetector *detector, Vector at) {
    const DsCamera *camera = &detector->grid.camera;
    if (at[0] < -0.5f || at[1] < -0.5f || at[0] >= camera->width - 0.5f || at[1] >= camera->height - 0.5f) return -1;
    return (int)(at[1] + 0.5f) * detector->grid.stride + (int)(at[0] + 0.5f);
}

static inline float depth_of(const DsDetector *detector, int sample) {
    return detector->grid.samples[sample] * detector->grid.camera.depth_unit_m;
}
