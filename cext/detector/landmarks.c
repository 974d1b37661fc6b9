/* Points of the walls and furniture, which tell how far a knocked camera has turned over the floor. */
#include "detector.h"

enum { FEWEST = 30 };

void ds_remember_landmarks(DsDetector *detector) {
    const DsGrid *grid = &detector->grid;
    int count = 0;
    for (int i = 0; i < PROBE_ROWS; i++)
        for (int j = i % 2; j < PROBE_COLUMNS; j += 2) {
            int row = (2 * i + 1) * grid->camera.height / (2 * PROBE_ROWS),
                column = (2 * j + 1) * grid->camera.width / (2 * PROBE_COLUMNS);
            int depth = detector->background[row * grid->stride + column];
            if (depth < 0.95f * detector->horizon[row * grid->stride + column])
                detector->landmarks[count++] = (Vector){0, 0, detector->height_m} +
                                               (row_ray(detector, row) + detector->column_rays[column]) * (float)depth;
        }
    detector->landmark_count = count < FEWEST ? 0 : count;
}

DsMatch ds_match_landmarks(const DsDetector *detector, float turn_deg) {
    float cos = cosf(turn_deg * 0.01745329f), sin = sinf(turn_deg * 0.01745329f),
          share = 1.0f / larger(detector->landmark_count, 1);
    DsMatch match = {0};
    for (const Vector *point = detector->landmarks; point < detector->landmarks + detector->landmark_count; point++) {
        Vector at = project(detector, cos * (*point)[0] + sin * (*point)[1], cos * (*point)[1] - sin * (*point)[0],
                            (*point)[2]);
        int sample = sample_at(detector, at);
        if (sample < 0 || !detector->grid.samples[sample]) continue;
        float misfit = (depth_of(detector, sample) - at[2]) / (0.02f + 0.01f * at[2]);
        match.fit += share / (1 + square(misfit)), match.farther += share * (misfit > 1);
    }
    return match;
}
