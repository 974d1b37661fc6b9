#include "kalman.h"

#include <math.h>

static const double LEAST_CHANCE = 1e-100; /* so that even a filter that was utterly wrong has an outcome to merge */

/* The chance that a normal value rounds to a whole number that is this far from its mean. */
double kalman_rounded_chance(double distance, double variance) {
    double scale = 1 / sqrt(2 * fmax(variance, EXACT_VARIANCE));
    return (erfc((fabs(distance) - 0.5) * scale) - erfc((fabs(distance) + 0.5) * scale)) / 2;
}

/* Add a multiple of one term to another, or to itself. */
void kalman_add_term(Gaussian *state, int to, int from, double factor) {
    state->mean[to] += factor * state->mean[from];
    for (int i = 0; i < TERMS; i++) state->covariance[to][i] += factor * state->covariance[from][i];
    for (int i = 0; i < TERMS; i++) state->covariance[i][to] += factor * state->covariance[i][from];
}

/* One step of a first-order autoregressive process, whose variance in the long run is `usual_variance`. */
void kalman_fade_term(Gaussian *state, int term, double persistence, double usual_variance) {
    kalman_add_term(state, term, term, persistence - 1);
    state->covariance[term][term] += (1 - square(persistence)) * usual_variance;
}

/* Predict by the errors, and correct by the net count. The result's weight is the likelihood of these two cases. */
Gaussian kalman_update(Gaussian state, ErrorCase error, PeopleCase people, double net) {
    kalman_add_term(&state, OFFSET, BIAS, error.biased_crossings);
    state.covariance[OFFSET][OFFSET] += error.variance;
    state.covariance[LEVEL][LEVEL] += people.level_variance;

    double measures[TERMS] = {[OFFSET] = 1, [LEVEL] = people.level_share, [SWING] = people.level_share > 0};
    double innovation = net - people.mean;
    double variance = people.variance;
    double cross_covariance[TERMS] = {0};
    for (int i = 0; i < TERMS; i++) {
        for (int j = 0; j < TERMS; j++) cross_covariance[i] += state.covariance[i][j] * measures[j];
        innovation -= measures[i] * state.mean[i];
        variance += measures[i] * cross_covariance[i];
    }
    variance = fmax(variance, EXACT_VARIANCE);
    for (int i = 0; i < TERMS; i++) {
        state.mean[i] += cross_covariance[i] * innovation / variance;
        for (int j = 0; j < TERMS; j++) state.covariance[i][j] -= cross_covariance[i] * cross_covariance[j] / variance;
    }
    state.weight = error.chance * people.chance * fmax(kalman_rounded_chance(innovation, variance), LEAST_CHANCE);
    return state;
}

/* Give `merged` the weight, the mean and the covariance of its mixture with `other`. */
void kalman_merge(Gaussian *merged, const Gaussian *other) {
    if (!(other->weight > 0)) return;
    merged->weight += other->weight;
    double share = other->weight / merged->weight;
    double apart[TERMS];
    for (int i = 0; i < TERMS; i++) apart[i] = other->mean[i] - merged->mean[i];
    for (int i = 0; i < TERMS; i++) {
        merged->mean[i] += share * apart[i];
        for (int j = 0; j < TERMS; j++)
            merged->covariance[i][j] +=
                share * (other->covariance[i][j] - merged->covariance[i][j] + (1 - share) * apart[i] * apart[j]);
    }
}
