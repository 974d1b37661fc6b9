/* The head detector. A DsDetector owns all its memory, allocates nothing after ds_detector_new, and shares nothing
 * with any other, so different threads may use different detectors. Lengths are metres in the floor frame,
 * and a top's z is its height over the ground beneath it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DS_MAX_TOPS = 128, DS_MAX_STEP = 8, DS_MAX_LANDMARKS = 768, DS_MAX_MOVERS = 16 };

/* A top that scores this many hundredths is a head: it passes the tests more than it fails them. */
enum { DS_HEAD_PERCENT = 50 };

typedef enum { DS_SCALAR, DS_AVX2, DS_NEON } DsKernelSet;

typedef struct {
    int width, height;
    float fx, fy, cx, cy, depth_unit_m;
} DsCamera;

/* The top of something: see Head in results.py. */
typedef struct {
    float u, v, x, y, z, score, body;
    bool cut;
} DsTop;

/* The subsampled picture, which every stage works on. Its arrays live as long as the detector. */
typedef struct {
    DsCamera camera;
    int stride;           /* samples from one row to the next */
    uint16_t *samples;    /* the last frame; 0 is no reading */
    uint16_t *limit;      /* a nearer reading is foreground */
    uint16_t *background; /* where there is none, it is out of range or less than half a metre above the floor */
} DsGrid;

/* A plane in camera axes, and how a lattice of probes lies towards it, as shares of all the probes. */
typedef struct {
    float down[3], height_m;
    float on, below;
} DsPlane;

/* What those probes say of the view as a whole, likewise as shares. */
typedef struct {
    float readable;
    float close;   /* near enough to dazzle a time-of-flight sensor */
    float covered; /* by something near that has stayed put since the last look */
    float blocked; /* the same, leaving out people */
    float stirred; /* changed since the last look, in patches larger than noise makes */
} DsView;

/* A straight flight. Between `left_m` and `right_m`, as one faces up it, the ground's height is that of the slope
 * through `origin_m` at the origin, kept between the two landings. Elsewhere it is 0. All zeros is a level floor. */
typedef struct {
    float up_x, up_y, slope, origin_m, low_m, high_m, left_m, right_m;
} DsStairs;

/* All that is measured of a top: the inputs of the network in verdict.c. Areas are as the camera sees them. */
typedef struct {
    /* head.c */
    float cap_m2, ring_m2, trunk_m2, taller_m2;
    float width_m, length_m, focus_m, vertex_m, crown_rms_m, trunk_spread_m, trunk_offset_m;
    float head_score, top_m, cut, trunk_hidden, embedded, depth_m;
    /* body.c */
    float area_m2, slab_m2, skirt_m2;
    float slab_long_m, slab_short_m, whole_long_m, whole_short_m, flat_share, drop_m, spill_share, bottom_m;
    /* verdict.c */
    float steepness, unread_share, edge_m;
    float neighbour_near, neighbour_rise_m, neighbour_score, neighbour_m2, clutter;
    float attached, clearance_m, nearest_top_m, sample_m;
    /* body.c: the cells whose tops lie in each ring round it at each level, and the area seen in each ring */
    float profile[12], ring_areas_m2[3];
    /* body.c: all of the slab that hangs together with a top that is no head */
    float spread_m2, spread_long_m, spread_short_m, spread_drop_m;
} DsMeasures;

/* height = curvature * (x - vertex)^2, relative to the highest point. */
typedef struct {
    float curvature, vertex, rms;
} DsParabola;

/* The shares of the landmarks that are seen where they should be, and that are gone from there. */
typedef struct {
    float fit, gone;
} DsMatch;

/* A patch that differs from the usual picture: its middle, its highest point, and its area as the camera sees it. */
typedef struct {
    float x, y, top_m, area_m2;
    float foreground; /* the share of it that tops are looked for in */
    float outline;    /* the change of depth at its rim, as a share of the greatest in it: small for a blur */
} DsMover;

typedef struct DsDetector DsDetector;

bool ds_kernels_available(DsKernelSet set);

/* NULL if memory is short or this processor lacks the kernels. */
DsDetector *ds_detector_new(const DsCamera *camera, DsKernelSet set);
void ds_detector_free(DsDetector *detector);
const DsGrid *ds_grid(const DsDetector *detector);

/* Forgets the background. `rotation` turns camera axes into floor axes, row by row. `stairs` may be NULL. */
void ds_set_pose(DsDetector *detector, const float rotation[9], float height_m, const DsStairs *stairs);

/* The height of the ground, which is 0 except on stairs. */
float ds_ground_m(const DsDetector *detector, float x, float y);

/* Takes in a frame of the camera's size, and keeps no pointer to it. */
void ds_sample(DsDetector *detector, const uint16_t *frame);

/* Finds the tops in the frame taken in, and returns how many. Nothing is found before ds_set_pose. */
int ds_find_tops(DsDetector *detector, DsTop tops[]);

/* For training: the measures of each top last found, from which its `body` was worked out. */
const DsMeasures *ds_measures(const DsDetector *detector);

/* Learns from the frame taken in, `elapsed_s` after the one before, but not beneath the people at `held_xyz`. */
void ds_learn_background(DsDetector *detector, float elapsed_s, const float *held_xyz, int held_count);

/* Moves the plane onto the surface within `reach_m` of it in the frame taken in. With 0 it only tallies. */
void ds_fit_plane(DsDetector *detector, DsPlane *plane, float reach_m);

/* Looks over the frame taken in, and compares it with the one last looked over. */
DsView ds_look_over(DsDetector *detector);

/* Finds up to DS_MAX_MOVERS in the frame taken in, and returns how many. Call it some seven times a second. */
int ds_find_movers(DsDetector *detector, DsMover movers[]);

/* Gives x, y and z of up to DS_MAX_LANDMARKS raised points that are steady background, and returns how many. */
int ds_find_landmarks(const DsDetector *detector, float *xyz);

/* How landmarks match the frame taken in to within about `slack_m`, if the pose had `turn_deg` more yaw. */
DsMatch ds_match_landmarks(const DsDetector *detector, const float *xyz, int count, float turn_deg, float slack_m);

/* Least squares through `count` points of an outline, whose heights are 0 at the highest. */
DsParabola ds_fit_parabola(const float *x, const float *height, int count);
