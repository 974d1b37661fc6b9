/* Person or thing? A small network looks at the shape round a top. It says whether that is the top which stands for a
 * person, and where that person's head is, so that a bent back or a load on the head stands for its owner.
 * scripts/train_verdict.py trains it. */
#include <string.h>

#include "detector.h"

/* The weights name the place of each measure that they were trained on, so a change to those fails the build. */
#define TRAINED_ON(measure, place) \
    _Static_assert(offsetof(DsMeasures, measure) == (place) * sizeof(float), "the weights do not fit " #measure)
#include "verdict_weights.h"

enum { MEASURES = sizeof(DsMeasures) / sizeof(float) };
_Static_assert(MEASURES % 4 == 0, "the vector kernels take a layer's inputs four at a time");
enum { ODDS, RIGHT_M, AHEAD_M, UP_M, DOUBT_M, OUTPUTS };

Verdict weigh_shape(const DsDetector *detector, const Peak *peak) {
    DsShape shape;
    take_shape(detector, peak, &shape);
    float measures[MEASURES], said[OUTPUTS];
    int16_t values[2][WIDEST_LAYER];
    memcpy(measures, &shape.measures, sizeof measures);
    const int16_t *inputs = shape.picture[0];
    for (int i = 0; i < LAYER_COUNT; i++) {
        int16_t *outputs = values[i % 2];
        detector->kernels->weigh(LAYERS + i, inputs, outputs);
        if (i == LAST_PICTURE_LAYER) /* the measures join here, and none is guessed beyond what training saw */
            for (int k = 0; k < MEASURES; k++)
                outputs[LAYERS[i].groups * LAYERS[i].outputs + k] =
                    (int16_t)((clamp(measures[k], LEAST[k], MOST[k]) - MEAN[k]) / SPREAD[k] * MEASURE_STEPS);
        inputs = outputs;
    }
    for (int k = 0; k < OUTPUTS; k++) said[k] = inputs[k] / OUTPUT_STEPS;
    Vector way = ahead_of(&peak->top);
    return (Verdict){
        .body = said[ODDS] / sqrtf(4 + square(said[ODDS])), /* close to twice the probability, less 1 */
        .x_m = said[AHEAD_M] * way[0] + said[RIGHT_M] * way[1],
        .y_m = said[AHEAD_M] * way[1] - said[RIGHT_M] * way[0],
        .z_m = said[UP_M],
        .doubt_m = larger(said[DOUBT_M], 0),
    };
}
