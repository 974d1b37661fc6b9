/* Person or thing? Shoulders under unseen hair, half a body at the picture's edge, an arm, a parcel on a cage and a
 * door differ in many small ways and in no one large way, so a small network weighs the measures of each top. */
#include <string.h>

#include "detector.h"
#include "verdict_weights.h"

_Static_assert(sizeof(Measures) == DS_MEASURES * sizeof(float), "retrain after a change: scripts/train_verdict.py");

#define NEIGHBOURHOOD_M 1.0f
#define CLUTTER_M 0.7f

/* The nearest top that is big enough to be this one's owner, and the headless tops close by, as on a cart. */
static void measure_neighbour(const DsTop *tops, Measures *all, int count, int index) {
    float least = square(NEIGHBOURHOOD_M);
    int nearest = -1;
    for (int i = 0; i < count; i++) {
        float squared = square(tops[i].x - tops[index].x) + square(tops[i].y - tops[index].y);
        if (squared < least && i != index && all[i].area_m2 > 0.5f * all[index].area_m2) least = squared, nearest = i;
        if (squared < square(CLUTTER_M) && i != index)
            all[index].clutter += (1 - all[i].head_score) * (1 - squared / square(CLUTTER_M));
    }
    if (nearest < 0) return;
    Measures *measures = all + index;
    measures->neighbour_near = 1 - sqrtf(least) / NEIGHBOURHOOD_M,
    measures->neighbour_rise_m = tops[nearest].z - tops[index].z;
    measures->neighbour_score = all[nearest].head_score, measures->neighbour_m2 = all[nearest].area_m2;
}

/* From -1 for a thing to 1 for a person. */
static float weigh(const Measures *measures) {
    float inputs[DS_MEASURES], hidden[HIDDEN], odds = OUTPUT_BIAS;
    memcpy(inputs, measures, sizeof inputs);
    memcpy(hidden, HIDDEN_BIAS, sizeof hidden);
    for (int i = 0; i < DS_MEASURES; i++) {
        float input = clamp(inputs[i], LEAST[i], MOST[i]); /* nothing is guessed beyond what training saw */
        for (int j = 0; j < HIDDEN; j++) hidden[j] += input * HIDDEN_WEIGHTS[i][j];
    }
    for (int j = 0; j < HIDDEN; j++) odds += larger(hidden[j], 0) * OUTPUT_WEIGHTS[j];
    return odds / sqrtf(4 + square(odds)); /* close to 2 * probability - 1 */
}

void give_verdicts(DsDetector *detector, DsTop *tops, int count) {
    for (int i = 0; i < count; i++) {
        DsTop *top = tops + i;
        Measures *measures = detector->measures + i;
        float beneath_m = detector->height_m - top->z;
        measures->depth_m = project(detector, top->x, top->y, top->z)[2];
        measures->steepness = beneath_m / sqrtf(square(top->x) + square(top->y) + square(beneath_m) + 1e-6f);
        measures->unread_share = unread_share(detector, top);
        measures->edge_m = clamp(edge_distance_m(detector, (Vector){top->x, top->y, top->z - 0.3f}), -0.3f, 0.3f);
        measure_neighbour(tops, detector->measures, count, i);
        top->body = weigh(measures);
        /* A bag can pass the tests for a head, and a far or noisy head can half fail them. */
        top->score = smaller(1, top->score * (ramp(top->body, -0.5f, 0.3f) + 1.5f * ramp(top->body, 0.6f, 0.9f)));
    }
}

const float *ds_measures(const DsDetector *detector) { return (const float *)detector->measures; }
