/* Which tops could belong to which tracks. A pairing's cost is a negative log-likelihood. Its distance follows a
 * Student-t distribution, whose heavy tails forgive a top that jumps from a head to the shoulders. */
#include "tracker.h"

#define DEGREES_OF_FREEDOM 8.0
#define USUAL_VARIANCE 0.01 /* a track that is less sure of its place pays for that */
#define NEW_TRACK_COST 5.0  /* what a pairing must beat */
#define PERSON_GAIN 1.0     /* a person has first call on a top */
#define KIND_COST 1.25      /* for each unit between the top's verdict and the track's belief */

/* The cost of a change in height, for each metre and at most. A head keeps its height; other tops do not. */
#define HEAD_RISE_COST 12.0
#define MOST_HEAD_RISE_COST 3.0
#define RISE_COST 2.0
#define MOST_RISE_COST 1.5

/* A top is sought within so many deviations and a margin, and no farther than a sprinter could have got. */
#define DEVIATIONS 3.0
#define MARGIN_M 0.25
#define FASTEST_M_S 4.5
#define LONGEST_REACH_M 1.6
#define DOUBTFUL_BODY 0.3 /* a person follows a top with a worse verdict... */
#define DOUBTFUL_REACH_M 0.35 /* ...only this near where they were expected */

static double cost_of(const DsEstimate *it, const DsTop *top, double squared_m2, double variance) {
    double rise_m = fabsf(top->z - it->top.z);
    bool both_heads = is_head(top) && is_head(&it->top) && !top->cut && !it->top.cut;
    double cost = (DEGREES_OF_FREEDOM / 2 + 1) * log1p(squared_m2 / (DEGREES_OF_FREEDOM * variance));
    cost += 0.5 * log(variance / USUAL_VARIANCE) + KIND_COST * fabs(top->body - it->belief);
    cost += both_heads ? fmin(rise_m * HEAD_RISE_COST, MOST_HEAD_RISE_COST) : fmin(rise_m * RISE_COST, MOST_RISE_COST);
    return it->looks_human ? cost - PERSON_GAIN : cost;
}

int ds_list_pairings(DsEstimate *const *estimates, int count, const DsTop *tops, int top_count, double t,
                     DsPairing *pairings, int most) {
    _Static_assert(sizeof(DsPairing) == 16, "pairing.py reads it as iid");
    int listed = 0;
    for (int track = 0; track < count; track++) {
        const DsEstimate *it = estimates[track];
        Prediction expected = predict(it, t);
        double reach_m = MARGIN_M + fmin(DEVIATIONS * sqrt(expected.variance), FASTEST_M_S * (t - it->seen_t));
        reach_m = fmin(reach_m, LONGEST_REACH_M);
        for (const DsTop *top = tops; top < tops + top_count && listed < most; top++) {
            double dx = top->x - expected.x, dy = top->y - expected.y, squared_m2 = dx * dx + dy * dy;
            if (squared_m2 > reach_m * reach_m) continue;
            if (it->looks_human && top->body < DOUBTFUL_BODY && sqrt(squared_m2) > DOUBTFUL_REACH_M) continue;
            double gain = NEW_TRACK_COST - cost_of(it, top, squared_m2, expected.variance + variance_of(top));
            if (gain > 0) pairings[listed++] = (DsPairing){track, top - tops, gain};
        }
    }
    return listed;
}
