/* Fits a plane to a lattice of probes. Inverse depth is linear over a plane's picture, and a stereo camera's noise is
 * even in it, so plain least squares serve. */
#include "detector.h"

#define ON_M 0.025f    /* a probe is on the plane within this... */
#define ON_SHARE 0.01f /* ...and this share of its depth */
#define BELOW_M 0.2f   /* more than a step, or the noise of passive stereo */
#define MIRRORED 0.9f  /* of the camera's height: anything deeper beneath a floor is the ceiling, reflected in it */
#define BEYOND_THE_FLOOR_M 1.0f /* probes are of use this far beyond a floor that is straight below... */
#define USUAL_REACH_M 6.0f      /* ...or up to this depth; farther readings are too rough */
#define WALL_RISES_M 0.1f       /* above the band, from one probe to the next one up */

enum { FEWEST_PROBES = 12, FITS = 6 };

static Vector ones_where(Ints mask) { return (Vector)(mask & (Ints)(Vector){1, 1, 1, 1}); }
static float total(Vector lanes) { return lanes[0] + lanes[1] + lanes[2] + lanes[3]; }

/* A probe that is of no use gets a depth of 0, which is far above any plane. */
static void gather_probes(DsDetector *detector, float farthest_m) {
    const DsGrid *grid = &detector->grid;
    const DsCamera *camera = &grid->camera;
    Probes *probes = detector->probes;
    for (int i = 0; i < PROBE_ROWS; i++) {
        int row = probe_row(detector, i);
        const uint16_t *samples = grid->samples + row * grid->stride;
        for (int j = 0; j < PROBE_COLUMNS; j += 4, probes++) {
            Ints at;
            for (int lane = 0; lane < 4; lane++) at[lane] = probe_column(detector, j + lane);
            Vector depth_m =
                (Vector){samples[at[0]], samples[at[1]], samples[at[2]], samples[at[3]]} * camera->depth_unit_m;
            *probes = (Probes){(__builtin_convertvector(at, Vector) - camera->cx) / camera->fx,
                               (Vector){0} + (row - camera->cy) / camera->fy,
                               depth_m * ones_where(depth_m <= farthest_m), 1 / (depth_m + TINY)};
        }
    }
}

static Vector heights_of(const DsPlane *plane, const Probes *probes) {
    return plane->height_m -
           (plane->down[0] * probes->x + plane->down[1] * probes->y + plane->down[2]) * probes->depth_m;
}

/* Returns the root mean square height of the probes within the band, over the plane as it was. */
static float refit(DsPlane *plane, const Probes *all, float band_m) {
    /* Sums over those probes: x and y are a probe's ray, and w is its inverse depth. */
    Vector count = {0}, squares = {0}, sx = {0}, sy = {0}, sw = {0};
    Vector sxx = {0}, sxy = {0}, syy = {0}, sxw = {0}, syw = {0};
    for (const Probes *probes = all; probes < all + PROBES / 4; probes++) {
        Vector height_m = heights_of(plane, probes), tolerance_m = ON_M + ON_SHARE * probes->depth_m;
        Vector inside =
            ones_where((height_m * height_m <= square(band_m)) | (height_m * height_m <= tolerance_m * tolerance_m));
        /* The foot of a wall is within the band too, and would tip the plane. */
        if (probes - all >= PROBE_COLUMNS / 4) {
            const Probes *above = probes - PROBE_COLUMNS / 4;
            inside *= ones_where((heights_of(plane, above) < band_m + WALL_RISES_M) | (above->depth_m == 0));
        }
        Vector x = probes->x * inside, y = probes->y * inside, w = probes->inverse * inside;
        squares += inside * height_m * height_m;
        count += inside;
        sx += x;
        sy += y;
        sw += w;
        sxx += x * x;
        sxy += x * y;
        syy += y * y;
        sxw += x * w;
        syw += y * w;
    }
    float n = total(count);
    if (n < FEWEST_PROBES) return 0;
    float x = total(sx) / n, y = total(sy) / n, w = total(sw) / n;
    float xx = total(sxx) / n - x * x, xy = total(sxy) / n - x * y, yy = total(syy) / n - y * y;
    float xw = total(sxw) / n - x * w, yw = total(syw) / n - y * w, determinant = xx * yy - xy * xy;
    if (determinant < TINY) return 0;
    float a = (xw * yy - yw * xy) / determinant, b = (yw * xx - xw * xy) / determinant;
    float c = w - a * x - b * y, height_m = 1 / sqrtf(a * a + b * b + c * c);
    *plane = (DsPlane){.down = {a * height_m, b * height_m, c * height_m}, .height_m = height_m};
    return sqrtf(total(squares) / n);
}

void ds_fit_plane(DsDetector *detector, DsPlane *plane, float reach_m) {
    gather_probes(detector, larger(plane->height_m + BEYOND_THE_FLOOR_M, USUAL_REACH_M));
    /* The band settles at what the noise needs. */
    for (int round = 0; round < FITS && reach_m > 0; round++)
        reach_m = clamp(2 * refit(plane, detector->probes, reach_m), ON_M, BELOW_M);
    Vector on = {0}, below = {0};
    for (const Probes *probes = detector->probes; probes < detector->probes + PROBES / 4; probes++) {
        Vector height_m = heights_of(plane, probes), tolerance_m = ON_M + ON_SHARE * probes->depth_m;
        on += ones_where(height_m * height_m <= tolerance_m * tolerance_m);
        below += ones_where((height_m < -BELOW_M - 2 * tolerance_m) & (height_m > -MIRRORED * plane->height_m));
    }
    plane->on = total(on) / PROBES;
    plane->below = total(below) / PROBES;
}
