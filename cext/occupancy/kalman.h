/* A Kalman filter over four terms. A day's low is the offset plus the people who were truly inside, and their number is
   its usual level plus a swing that fades from day to day. The bias is the offset's mean change for each crossing. */
#pragma once
#include "occupancy.h"

enum { OFFSET, BIAS, LEVEL, SWING, TERMS };
_Static_assert((int)TERMS == OCCUPANCY_TERMS, "api.h stores each term");

static const double EXACT_VARIANCE = 1e-3; /* of what is known exactly; 0 could not be divided by */

typedef struct {
    double weight; /* in a mixture */
    double mean[TERMS], covariance[TERMS][TERMS];
} Gaussian;

/* One way in which a day's errors may have moved the offset. */
typedef struct {
    double chance;
    double biased_crossings; /* the mean move is the bias times this */
    double variance;
} ErrorCase;

/* One account of who was inside at the low. */
typedef struct {
    double chance;
    double level_share;    /* so many times the level were inside, and the swing too unless this is 0 */
    double mean, variance; /* of the number of other people */
    double level_variance; /* of a lasting change in the level */
} PeopleCase;

double kalman_rounded_chance(double distance, double variance);
void kalman_add_term(Gaussian *state, int to, int from, double factor);
void kalman_fade_term(Gaussian *state, int term, double persistence, double usual_variance);
Gaussian kalman_update(Gaussian state, ErrorCase error, PeopleCase people, double net);
void kalman_merge(Gaussian *merged, const Gaussian *other);
