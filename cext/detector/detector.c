/* A detector's life: its memory, kernels and pose. */
#include "detector.h"

#include <stdlib.h>
#include <string.h>

/* Samples are at least this many to the radian, which is four across a head at the usual range. More only cost time. */
#define SAMPLED_FOCAL_PX 110.0f
#define USUAL_RANGE_M 4.5f     /* beyond it, a camera at the height of a door mostly sees people who will not come in */
#define RANGE_PER_HEIGHT 1.5f  /* a higher camera looks farther... */
#define COARSEST_SAMPLE_M 0.055f /* ...for as long as it has three samples across a head */
#define LONGEST_RANGE_M 7.5f

static const Kernels *kernels_for(DsKernelSet set) {
#if defined(__x86_64__)
    if (set == DS_AVX2 && __builtin_cpu_supports("avx2")) return &avx2_kernels;
#elif defined(__aarch64__)
    if (set == DS_NEON) return &neon_kernels;
#endif
    return set == DS_SCALAR ? &scalar_kernels : NULL;
}

bool ds_kernels_available(DsKernelSet set) { return kernels_for(set); }

static int step_for(float focal_px) { return (int)clamp(focal_px / SAMPLED_FOCAL_PX, 1, DS_MAX_STEP); }

float ds_range_m(float focal_px, float height_m) {
    float resolved_m = COARSEST_SAMPLE_M * focal_px / step_for(focal_px);
    return clamp(smaller(RANGE_PER_HEIGHT * height_m, resolved_m), USUAL_RANGE_M, LONGEST_RANGE_M);
}

DsDetector *ds_detector_new(const DsCamera *camera, DsKernelSet set) {
    enum { LAYERS = 8 }; /* arrays that have a value for each sample */
    int step = step_for(smaller(camera->fx, camera->fy));
    int columns = camera->width / step;
    int rows = camera->height / step;
    int stride = (columns / BLOCK + 1) * BLOCK; /* at least one blank sample parts the rows */
    size_t layer = (size_t)(rows + 3) * stride; /* and blank rows part the layers */
    DsDetector *detector =
        calloc(1, sizeof *detector + columns * sizeof(Vector) + (LAYERS * layer + 2 * BLOCK) * sizeof(uint16_t));
    if (!detector || !(detector->kernels = kernels_for(set))) {
        free(detector);
        return NULL;
    }
    detector->frame_width = camera->width;
    detector->step = step;
    detector->column_rays = (Vector *)(detector + 1);
    uint16_t *layers = (uint16_t *)(detector->column_rays + columns) + 2 * stride;
    layers += -(uintptr_t)layers / sizeof *layers % BLOCK;
    detector->grid = (DsGrid){
        .camera = {columns, rows, camera->fx / step, camera->fy / step, camera->cx / step, camera->cy / step,
                   camera->depth_unit_m},
        .stride = stride,
        .samples = layers,
        .limit = layers + layer,
        .background = layers + 2 * layer,
    };
    detector->horizon = layers + 3 * layer;
    detector->rival = layers + 4 * layer;
    detector->evidence = layers + 5 * layer;
    detector->held_row = layers + 6 * layer;
    detector->foreground = layers + 7 * layer;
    lay_out_shapes(detector);
    return detector;
}

void ds_detector_free(DsDetector *detector) { free(detector); }

const DsGrid *ds_grid(const DsDetector *detector) { return &detector->grid; }

void ds_set_pose(DsDetector *detector, const float rotation[9], float height_m, const DsStairs *stairs) {
    const DsCamera *camera = &detector->grid.camera;
    memcpy(detector->rotation, rotation, sizeof detector->rotation);
    detector->stairs = stairs ? *stairs : (DsStairs){0};
    detector->height_m = height_m - detector->stairs.low_m;
    detector->range_m = ds_range_m(smaller(camera->fx, camera->fy), height_m);
    detector->known_count = 0;
    for (int column = 0; column < camera->width; column++)
        detector->column_rays[column] = (Vector){rotation[0], rotation[3], rotation[6]} *
                                        ((column - camera->cx) / camera->fx * camera->depth_unit_m);
    forget_background(detector);
}

float ds_ground_m(const DsDetector *detector, float x, float y) {
    return ground_at(detector, x, y) + detector->stairs.low_m;
}
