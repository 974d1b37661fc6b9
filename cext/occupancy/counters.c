/* How counters err. */
#include <math.h>

#include "hypotheses.h"

const Counter COUNTER[COUNTERS] = {
    [FAULTLESS] = {.prior = 0.25},
    {.prior = 0.04, .error_rate = 0.0004, .burst_chance = 0.0005},
    {.prior = 0.08, .error_rate = 0.001, .burst_chance = 0.001},
    {.prior = 0.15, .error_rate = 0.0025, .burst_chance = 0.0025},
    {.prior = 0.23, .error_rate = 0.006, .burst_chance = 0.006},
    {.prior = 0.18, .error_rate = 0.016, .burst_chance = 0.016},
    {.prior = 0.06, .error_rate = 0.04, .burst_chance = 0.02},
    /* The unsound ones: a counter that often fails for a while, and a space with a side door that has no counter. */
    {.prior = 0.005, .error_rate = 0.004, .burst_chance = 0.25},
    {.prior = 0.005, .error_rate = 0.015, .burst_chance = 0.25},
    {.prior = 0.005, .error_rate = 0.1, .burst_chance = 0.02},
    {.prior = 0.001, .error_rate = 0.25, .burst_chance = 0.02},
    {.prior = 0.0005, .error_rate = 0.6, .burst_chance = 0.02},
};

static const double BIAS_SPREAD = 0.6;         /* the bias's deviation, as a share of the error rate that bounds it */
static const double SIDE_DOOR_RATE = 0.05;     /* errors beyond this rate are a side door's, and mostly cancel */
static const double BAD_DAY_CHANCE = 0.05;     /* of a day with more errors than usual, short of a burst */
static const double BAD_DAY_TIMES = 6;         /* the usual variance */
static const double LEAST_BURST_VARIANCE = 4;  /* or a burst would be the best account of a day with no errors */
static const double OWNER_DIFFERS_CHANCE = 1e-3; /* that an owner's count differs even from a faultless counter's */

double counter_bias_variance(const Counter *counter) {
    return square(BIAS_SPREAD * fmin(counter->error_rate, SIDE_DOOR_RATE));
}

/* A day has no errors, the usual ones, many, or a burst. The first matters because errors are whole people, and on most
   days a small room has none at all. */
void counter_cases(const Counter *counter, const Gaussian *state, const Observation *seen, double usual_crossings,
                   ErrorCase cases[ERROR_CASES]) {
    double traffic = seen->traffic.crossings;
    if (counter->error_rate > SIDE_DOOR_RATE && !seen->is_exact)
        traffic = fmax(traffic, usual_crossings); /* a side door is used even when the counted doors are not */
    double expected = counter->error_rate * traffic;
    double any_chance = -expm1(-expected);
    double crossings = any_chance > 0 ? seen->traffic.crossings / any_chance : 0;
    double variance = any_chance > 0 ? expected / any_chance : 0;

    /* A burst is as large as it needs to be. The bias goes on through it, or a wrong bias would never be found out. */
    double burst = seen->net - state->mean[OFFSET] - state->mean[BIAS] * seen->traffic.crossings;
    double burst_with_people = burst - state->mean[LEVEL] - state->mean[SWING];
    double burst_variance = square(burst) + square(burst_with_people) + LEAST_BURST_VARIANCE;
    double burst_chance = fmax(counter->burst_chance, seen->is_exact ? OWNER_DIFFERS_CHANCE : 0);

    double erring_chance = (1 - burst_chance) * any_chance;
    cases[0] = (ErrorCase){.chance = (1 - burst_chance) * (1 - any_chance)};
    cases[1] = (ErrorCase){
        .chance = erring_chance * (1 - BAD_DAY_CHANCE), .biased_crossings = crossings, .variance = variance};
    cases[2] = (ErrorCase){
        .chance = erring_chance * BAD_DAY_CHANCE, .biased_crossings = crossings, .variance = variance * BAD_DAY_TIMES};
    cases[3] = (ErrorCase){
        .chance = burst_chance, .biased_crossings = seen->traffic.crossings, .variance = burst_variance};
}
