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

/* The top of a person or a thing: see Head in results.py. */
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

/* What Luna et al.'s tests measure of a top, and what else the verdict is told. Areas are as the camera sees them. */
typedef struct {
    /* head.c */
    float cap_m2;    /* the surface within a head's radius of the top, and no lower than a head's ears */
    float ring_m2;   /* the surface at that height just outside a head */
    float trunk_m2;  /* the surface at the height of a chest beneath it */
    float taller_m2; /* the surface close by that is higher */
    float width_m, length_m;
    float focus_m, vertex_m, crown_rms_m; /* of the crown's parabola */
    float trunk_hidden, embedded;         /* shares: see sight.c */
    float score, top_m, cut, depth_m;
    /* shape.c */
    float steepness;   /* the sine of the angle at which the camera looks down on it */
    float nearness;    /* 1 / its distance in metres */
    float sample_m;    /* between two samples, at that distance */
    float clearance_m; /* see sight.c */
    float dazzle;      /* from 0 to 1, as the nearest top of the picture comes up to the lens */
    float rival_near, rival_ahead_m, rival_rise_m, rival_score; /* of the other top that is likeliest to be its owner */
} DsMeasures;

/* All that the verdict sees of a top: a small picture of its surroundings, which shape.c explains, and its measures. */
enum { DS_SHAPE_SIDE = 24, DS_SHAPE_PIXELS = DS_SHAPE_SIDE * DS_SHAPE_SIDE, DS_SHAPE_LAYERS = 3 };
enum { DS_SHAPE_STEPS = 60 /* to each unit of a picture's values, so that they fit into a byte for training */ };
typedef struct {
    int16_t picture[DS_SHAPE_PIXELS][DS_SHAPE_LAYERS];
    DsMeasures measures;
} DsShape;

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

/* The depth up to which tops are found, by a camera of this focal length that hangs this high. */
float ds_range_m(float focal_px, float height_m);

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

/* Copies those of the tops that are heads, and returns how many. */
int ds_pick_heads(const DsTop *tops, int count, DsTop heads[]);

/* For training: finds the tops as they are before any verdict, and gives the shape of each. */
int ds_find_shapes(DsDetector *detector, DsTop tops[], DsShape shapes[]);

/* Where one of a shape's pixels lies: its row from the top, times DS_SHAPE_SIDE, plus its column. */
int ds_shape_place(int pixel);

/* Learns from the frame taken in, `elapsed_s` after the one before, but not beneath the `held` tops. */
void ds_learn_background(DsDetector *detector, float elapsed_s, const DsTop *held, int held_count);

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

/* Adds to `levelness`, for each way down, a weight for each pair of the outline's points that it makes level. The ways
 * are in order, and lie in the outline's plane. */
void ds_weigh_treads(const float *outline_xy, int count, const float *downs_x, const float *downs_y, int ways,
                     float *levelness);
