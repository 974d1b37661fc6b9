/* Points of the walls and furniture, which tell how far a camera has turned over the floor. */
#include "detector.h"

#define RAISED_M 0.25f /* clear of the floor's noise */
#define BEYOND_RANGE_M 0.5f /* a landmark may be this much farther than a head */
#define UNREAD_M 20.0f /* where a landmark gives no reading, it is gone */
#define RADIANS_PER_DEGREE 0.01745329f
#define SLACK_SHARE 0.01f /* of the depth, for noise */

_Static_assert((int)PROBES <= (int)DS_MAX_LANDMARKS, "any probe may be a landmark");

int ds_find_landmarks(const DsDetector *detector, float *xyz) {
    int count = 0;
    for (int probe = 0; probe < PROBES; probe++) {
        if (!detector->is_steady[probe] || detector->last_probed_m[probe] > detector->range_m + BEYOND_RANGE_M)
            continue;
        int row = probe_row(detector, probe / PROBE_COLUMNS), column = probe_column(detector, probe % PROBE_COLUMNS);
        int sample = row * detector->grid.stride + column;
        Vector point = point_at(detector, row, column);
        if (point[2] < RAISED_M || detector->grid.samples[sample] < detector->grid.limit[sample]) continue;
        for (int axis = 0; axis < 3; axis++) *xyz++ = point[axis];
        count++;
    }
    return count;
}

DsMatch ds_match_landmarks(const DsDetector *detector, const float *xyz, int count, float turn_deg, float slack_m) {
    float cos = cosf(turn_deg * RADIANS_PER_DEGREE), sin = sinf(turn_deg * RADIANS_PER_DEGREE);
    float share = 1.0f / larger(count, 1);
    DsMatch match = {0};
    for (const float *point = xyz; point < xyz + 3 * count; point += 3) {
        Vector at = project(detector, cos * point[0] + sin * point[1], cos * point[1] - sin * point[0], point[2]);
        int sample = sample_at(detector, at);
        if (sample < 0) continue;
        float depth_m = detector->grid.samples[sample] ? depth_of(detector, sample) : UNREAD_M;
        float misfit = (depth_m - at[2]) / (slack_m + SLACK_SHARE * at[2]);
        match.fit += share / (1 + square(misfit));
        match.gone += share * (misfit > 1);
    }
    return match;
}
