/* Fits a plane to a lattice of probes. Inverse depth is linear over a plane's picture, and a stereo camera's noise is
 * even in it, so plain least squares serve. */
#include "detector.h"

#define ON_M 0.025f /* a probe is on the plane within this... */
#define ON_SHARE 0.01f /* ...and this share of its depth */
#define BELOW_M 0.2f /* more than a step, or the noise of passive stereo */
#define FARTHEST_M 6.0f

/* Each is (x / depth, y / depth, depth, 1 / depth). */
static int gather_probes(DsDetector *detector, float *readable) {
    const DsGrid *grid = &detector->grid;
    const DsCamera *camera = &grid->camera;
    int count = 0, readings = 0;
    for (int i = 0; i < PROBE_ROWS; i++)
        for (int j = 0; j < PROBE_COLUMNS; j++) {
            int row = (2 * i + 1) * camera->height / (2 * PROBE_ROWS), column = (2 * j + 1) * camera->width / (2 * PROBE_COLUMNS);
            float depth_m = grid->samples[row * grid->stride + column] * camera->depth_unit_m;
            if (depth_m < 2 * TOO_CLOSE_M) continue;
            readings++;
            if (depth_m <= FARTHEST_M)
                detector->probes[count++] = (Vector){(column - camera->cx) / camera->fx, (row - camera->cy) / camera->fy, depth_m, 1 / depth_m};
        }
    *readable = (float)readings / (PROBE_ROWS * PROBE_COLUMNS);
    return count;
}

static float height_of(const DsPlane *plane, Vector probe) {
    return plane->height_m - (plane->down[0] * probe[0] + plane->down[1] * probe[1] + plane->down[2]) * probe[2];
}

static void refit(DsPlane *plane, const Vector *probes, int count, float band_m) {
    Vector sum = {0}, by_x = {0}, by_y = {0};
    float n = 0;
    for (int i = 0; i < count; i++) {
        float inside = fabsf(height_of(plane, probes[i])) <= larger(band_m, ON_M + ON_SHARE * probes[i][2]);
        Vector probe = probes[i] * inside;
        n += inside, sum += probe, by_x += probe * probe[0], by_y += probe * probe[1];
    }
    if (n < 12) return;
    Vector mean = sum / n, x = by_x / n - mean * mean[0], y = by_y / n - mean * mean[1];
    float determinant = x[0] * y[1] - x[1] * y[0];
    if (determinant < 1e-6f) return;
    float a = (x[3] * y[1] - y[3] * x[1]) / determinant, b = (y[3] * x[0] - x[3] * y[0]) / determinant;
    float c = mean[3] - a * mean[0] - b * mean[1], height_m = 1 / sqrtf(a * a + b * b + c * c);
    plane->down[0] = a * height_m, plane->down[1] = b * height_m, plane->down[2] = c * height_m, plane->height_m = height_m;
}

void ds_fit_plane(DsDetector *detector, DsPlane *plane, float reach_m) {
    int count = gather_probes(detector, &plane->readable), on = 0, below = 0;
    for (float band_m = reach_m; band_m > ON_M / 2; band_m /= 2) refit(plane, detector->probes, count, band_m);
    for (int i = 0; i < count; i++) {
        float height_m = height_of(plane, detector->probes[i]), tolerance_m = ON_M + ON_SHARE * detector->probes[i][2];
        on += fabsf(height_m) <= tolerance_m, below += height_m < -BELOW_M - 2 * tolerance_m;
    }
    plane->on = (float)on / (PROBE_ROWS * PROBE_COLUMNS), plane->below = (float)below / (PROBE_ROWS * PROBE_COLUMNS);
}
