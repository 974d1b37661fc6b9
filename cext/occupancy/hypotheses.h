/* The kinds of place and of counter that drift.c weighs against each other. A stored filter names one of each by its
   index, so their order must not change. */
#pragma once
#include "kalman.h"

/* Who is inside at a day's low. */
typedef enum {
    NOBODY,      /* on most days */
    VISITORS,    /* only as many as the traffic at that hour accounts for, as in an all-night gym */
    HOUSEBOUND,  /* a steady number who hardly ever go out, as in a care home */
    RESIDENTS,   /* who come and go, and were there from the first day */
    NEWCOMERS,   /* residents who move in over the first weeks, as in a new ward */
    SHIFT,       /* on working days, and nobody on the others */
    GUESTS,      /* the share of them who stay behind while the others go out */
    NIGHT_STAFF, /* the one or two who mind a place that is open at all hours */
} Occupants;

typedef struct {
    Occupants occupants;
    double prior;
    double stay_chance;    /* that anyone is inside at the low, in a place that also empties */
    double swing_variance; /* of the number inside at the low, for each of a day's crossings */
    double persistence;    /* the share of that swing that is left a day later */
} Place;

typedef struct {
    double prior;
    double error_rate;   /* the variance that each crossing adds to the offset */
    double burst_chance; /* of a burst of errors, of any size, on any one day */
} Counter;

/* The first places have no residents, and the first counters are sound. */
enum { PLACES = 20, PLACES_WITHOUT_RESIDENTS = 4, COUNTERS = 12, SOUND_COUNTERS = 7 };
enum { FAULTLESS = 0 }; /* the counter that makes no errors */

extern const Place PLACE[PLACES];
extern const Counter COUNTER[COUNTERS];

enum { ERROR_CASES = 4, PEOPLE_CASES = 3 };

double counter_bias_variance(const Counter *counter);
void counter_cases(const Counter *counter, const Gaussian *state, const Observation *seen, double usual_crossings,
                   ErrorCase cases[ERROR_CASES]);

double place_start(const Place *place, Gaussian *state, const Observation *low, const Drift *drift);
void place_cases(const Place *place, const Gaussian *state, const Observation *seen, PeopleCase cases[PEOPLE_CASES]);
double place_likelihood(const Place *place, const Gaussian *state, const Observation *low);
double place_support(const Place *place, double level, const Drift *drift);
