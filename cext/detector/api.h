/* The head detector. A DsDetector owns all its memory, allocates nothing after ds_detector_new, and shares nothing
 * with any other, so different threads may use different detectors. Lengths are metres in the floor frame. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DS_MAX_TOPS = 128, DS_MAX_STEP = 8, DS_MEASURES = 36 };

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
    int stride;        /* samples from one row to the next */
    uint16_t *samples; /* the last frame; 0 is no reading */
    uint16_t *limit;   /* a nearer reading is foreground */
} DsGrid;

/* A plane in camera axes, and how a lattice of probes lies towards it, as shares of all the probes. */
typedef struct {
    float down[3], height_m;
    float on, below, readable, covered;
} DsPlane;

/* height = curvature * (x - vertex)^2, relative to the highest point. */
typedef struct {
    float curvature, vertex, rms;
} DsParabola;

/* The shares of the landmarks that are seen where they should be, and seen farther off. */
typedef struct {
    float fit, farther;
} DsMatch;

typedef struct DsDetector DsDetector;

bool ds_kernels_available(DsKernelSet set);

/* NULL if memory is short or this processor lacks the kernels. */
DsDetector *ds_detector_new(const DsCamera *camera, DsKernelSet set);
void ds_detector_free(DsDetector *detector);
const DsGrid *ds_grid(const DsDetector *detector);

/* Forgets the background. `rotation` turns camera axes into floor axes, row by row. */
void ds_set_pose(DsDetector *detector, const float rotation[9], float height_m);

/* Takes in a frame of the camera's size, and keeps no pointer to it. */
void ds_sample(DsDetector *detector, const uint16_t *frame);

/* Finds the tops in the frame taken in, and returns how many. Nothing is found before ds_set_pose. */
int ds_find_tops(DsDetector *detector, DsTop tops[]);

/* For training: DS_MEASURES numbers for each top last found, from which its `body` was worked out. */
const float *ds_measures(const DsDetector *detector);

/* Learns from the frame taken in, `elapsed_s` after the one before, but not beneath the people at `held_xyz`. */
void ds_learn_background(DsDetector *detector, float elapsed_s, const float *held_xyz, int held_count);

/* Moves the plane onto the surface within `reach_m` of it in the frame taken in. With 0 it only tallies. */
void ds_fit_plane(DsDetector *detector, DsPlane *plane, float reach_m);

/* Keeps points of the background, which outlast a change of pose. */
void ds_remember_landmarks(DsDetector *detector);

/* How they match the frame taken in, if the pose had `turn_deg` more yaw. */
DsMatch ds_match_landmarks(const DsDetector *detector, float turn_deg);

/* Least squares through `count` points of an outline, whose heights are 0 at the highest. */
DsParabola ds_fit_parabola(const float *x, const float *height, int count);
