/* A look over the whole picture, by a lattice of probes: can the camera see, and does anything move? */
#include "detector.h"

#define ON_LENS_M 0.35f /* a nearer reading shows nothing of the room */
#define CLOSE_M 0.9f
#define BLOCKS_WITHIN_M 1.5f /* anything farther is furniture, which hides only what is behind it */
#define STEADY_M 0.1f        /* a hanging board may sway this much between two looks */
#define STIRRED_M 0.25f      /* more than noise at full range */

static bool is_held(const DsDetector *detector, int row, int column, int depth) {
    for (const Box *box = detector->held; box < detector->held + detector->held_count; box++)
        if (row >= box->top && row < box->bottom && column >= box->left && column < box->right && depth < box->depth)
            return true;
    return false;
}

DsView ds_look_over(DsDetector *detector) {
    const DsGrid *grid = &detector->grid;
    _Static_assert(PROBE_COLUMNS <= 32, "a row of probes is a row of bits");
    uint32_t stirred_above = 0;
    int readable = 0, close = 0, covered = 0, blocked = 0, stirred = 0;
    for (int i = 0, probe = 0; i < PROBE_ROWS; i++) {
        int row = probe_row(detector, i);
        uint32_t stirred_here = 0;
        for (int j = 0; j < PROBE_COLUMNS; j++, probe++) {
            int column = probe_column(detector, j), sample = row * grid->stride + column;
            float depth_m = depth_of(detector, sample), change_m = fabsf(depth_m - detector->last_probed_m[probe]);
            bool is_read = grid->samples[sample], is_steady = is_read & (change_m < STEADY_M);
            detector->last_probed_m[probe] = depth_m;
            detector->is_steady[probe] = is_steady;
            readable += depth_m > ON_LENS_M;
            close += is_read & (depth_m < CLOSE_M);
            stirred_here |= (uint32_t)(change_m > STIRRED_M) << j;
            if (is_steady & (depth_m < BLOCKS_WITHIN_M) && grid->samples[sample] < detector->horizon[sample]) {
                covered++;
                blocked += !is_held(detector, row, column, grid->samples[sample]);
            }
        }
        uint32_t upright_pairs = stirred_here & stirred_above;
        stirred += __builtin_popcount(upright_pairs & upright_pairs >> 1);
        stirred_above = stirred_here;
    }
    float each = 1.0f / PROBES;
    return (DsView){readable * each, close * each, covered * each, blocked * each, stirred * each};
}
