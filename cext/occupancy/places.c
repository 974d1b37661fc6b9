/* How many are truly inside at a day's low, in each kind of place, and what its traffic looks like. */
#include <math.h>

#include "hypotheses.h"

static const double USUAL_STAY_CHANCE = 0.02; /* as in the first place below */
static const double RARE_STAY_CHANCE = 0.0003; /* instead, through a quiet time in a place where stays are brief */

const Place PLACE[PLACES] = {
    {NOBODY, .prior = 0.5, .stay_chance = 0.02},
    {NOBODY, .prior = 0.15, .stay_chance = 0.4},
    {VISITORS, .prior = 0.15},
    {VISITORS, .prior = 0.05, .swing_variance = 0.02, .persistence = 0.4},
    {HOUSEBOUND, .prior = 0.015, .swing_variance = 0.0001},
    {RESIDENTS, .prior = 0.0025, .swing_variance = 0.008, .persistence = 0.2},
    {RESIDENTS, .prior = 0.0025, .swing_variance = 0.05, .persistence = 0.1},
    {RESIDENTS, .prior = 0.0025, .swing_variance = 0.25, .persistence = 0.2},
    {RESIDENTS, .prior = 0.0025, .swing_variance = 1.2, .persistence = 0.2},
    {RESIDENTS, .prior = 0.0025, .swing_variance = 0.15, .persistence = 0.85},
    {RESIDENTS, .prior = 0.0025, .swing_variance = 0.8, .persistence = 0.85},
    {NEWCOMERS, .prior = 0.0025, .swing_variance = 0.12, .persistence = 0.8},
    {NEWCOMERS, .prior = 0.0025, .swing_variance = 0.35, .persistence = 0.85},
    {NEWCOMERS, .prior = 0.0025, .swing_variance = 0.7, .persistence = 0.7},
    {NEWCOMERS, .prior = 0.0025, .swing_variance = 3, .persistence = 0.8},
    {SHIFT, .prior = 0.01, .stay_chance = 0.75, .swing_variance = 0.03},
    {SHIFT, .prior = 0.01, .stay_chance = 0.75, .swing_variance = 0.25},
    {GUESTS, .prior = 0.005, .swing_variance = 0.03, .persistence = 0.3},
    {GUESTS, .prior = 0.005, .swing_variance = 0.12, .persistence = 0.3},
    {NIGHT_STAFF, .prior = 0.6, .swing_variance = 0.001}, /* high, as it only counts where there is traffic all night */
};

/* What the level is taken to be before the first low, in people. */
static const double VISITORS_SPREAD = 1;    /* beside those whom the traffic accounts for */
static const double RESIDENTS_LEVEL = 12;   /* and as many again either way */
static const double LEVEL_SWINGS = 3;       /* so many deviations of the swing are added, so that it never empties */
static const double NEWCOMERS_LEVEL = 0.12; /* for each of a day's crossings; less would pass a bias off as people */
static const double STAFF_LEVEL = 1.5;
static const double STAFF_SPREAD = 1;
static const double GUESTS_LEVEL = 0.25; /* so many stay behind for each who goes out */
static const double GUESTS_SPREAD = 0.2;

/* A burst of missed exits on the first day looks just like housebound people, and is the likelier if it is small. */
static const double LARGEST_BURST = 2; /* times the exits of the busiest period */
static const double HOUSEBOUND_IF_SMALL = 0.01;

/* In a place that empties, any number may have stayed on, but many seldom do, or they could be a whole night shift. */
static const double STAYERS_SPREAD = 0.4; /* as a share of their number */
static const double STAYERS_POWER = 1.5;

/* On an odd day the number inside is far from the usual. Without these, one outing would be blamed on the counter. */
static const double ODD_DAY_CHANCE = 0.05;
static const double ODD_DAY_SPREAD = 0.2; /* as a share of the level, plus one person */
static const double MOVING_SHARE = 0.4;   /* of a large care home's odd days, on which someone moves in or out */
static const double LARGE_HOME = 10;      /* people */

/* How likely the traffic round a low is. Where people live, the low seldom falls in the day's lull. */
static const double BUSY_IF_NOBODY = 0.5;
static const double QUIET_IF_VISITORS = 0.6;
static const double LULL_IF_RESIDENTS = 0.9;

/* A number of residents that wanders for weeks could explain any drift, so the traffic has to support it. */
static const double WANDERING_PERSISTENCE = 0.5; /* a place with more than this wanders */
static const double LEAST_CROSSINGS = 60;        /* a day; with fewer it is a home, whose number does not wander */
static const double MOST_OUTGOERS = 6;           /* with more, a change in their number would show in their outings */
static const double MOST_RISES = 3;              /* an uncounted level is seldom more times the day's rise */
static const double SHIFT_RUSH_SHARE = 0.12;     /* of a day's exits; more in one period is a shift that goes home */
static const double LEAST_RISE_SHARE = 0.05;     /* of a day's crossings; with less, nearly all only pass through */
static const double ALL_HOURS_SUPPORT = 0.01;    /* where traffic never stops, as those who stay for days sleep */
static const double OUTGOERS_SHARPNESS = 4;
static const double PASSING_SHARPNESS = 4;
static const double RISES_SHARPNESS = 6;
static const double RUSH_SHARPNESS = 6;

/* Set the level and the swing at the first low, when the traffic is known. Returns a likelihood for that low. */
double place_start(const Place *place, Gaussian *state, const Observation *low, const Drift *drift) {
    double swing = sqrt(place->swing_variance * drift->usual.crossings);
    double level = 0;
    double level_variance = 0;
    switch (place->occupants) {
    case NOBODY:
        break;
    case VISITORS:
        level_variance = square(VISITORS_SPREAD) + square(swing) / 2;
        break;
    case HOUSEBOUND:
    case RESIDENTS:
    case SHIFT:
        level = RESIDENTS_LEVEL + LEVEL_SWINGS * swing;
        level_variance = square(RESIDENTS_LEVEL + LEVEL_SWINGS * swing / 2 + drift->first_count);
        break;
    case NEWCOMERS:
        level = LEVEL_SWINGS * swing + NEWCOMERS_LEVEL * drift->usual.crossings;
        level_variance = square(level / LEVEL_SWINGS);
        break;
    case GUESTS:
        level = GUESTS_LEVEL;
        level_variance = square(GUESTS_SPREAD);
        break;
    case NIGHT_STAFF:
        level = STAFF_LEVEL;
        level_variance = square(STAFF_SPREAD);
        break;
    }
    state->mean[LEVEL] = level;
    state->covariance[LEVEL][LEVEL] = level_variance;
    if (place->occupants == NEWCOMERS)
        kalman_add_term(state, SWING, LEVEL, -1); /* it starts empty, and fills as the swing fades */
    else
        state->covariance[SWING][SWING] = square(swing);

    int may_be_burst = drift->first_count == 0 && low->net < LARGEST_BURST * low->traffic.most_exits;
    return place->occupants == HOUSEBOUND && may_be_burst ? HOUSEBOUND_IF_SMALL : 1;
}

/* The usual case comes first. */
void place_cases(const Place *place, const Gaussian *state, const Observation *seen, PeopleCase cases[PEOPLE_CASES]) {
    PeopleCase usual = {.level_share = 1, .variance = EXACT_VARIANCE};
    PeopleCase other = {0};
    PeopleCase moved = {.level_share = 1, .variance = EXACT_VARIANCE, .level_variance = 1};
    if (seen->is_exact) {
        usual.level_share = 0;
    } else if (place->occupants == NOBODY) {
        double stayers = fmax(round(seen->net - state->mean[OFFSET]), 1);
        double chance = seen->is_quiet && seen->are_stays_brief ? RARE_STAY_CHANCE / stayers : place->stay_chance;
        other = (PeopleCase){.chance = chance, .mean = stayers, .variance = square(STAYERS_SPREAD * stayers)};
    } else if (place->occupants == VISITORS) {
        usual.mean = seen->visitors;
        usual.variance = seen->visitors_variance;
        other = usual;
        other.chance = ODD_DAY_CHANCE;
        other.variance = square(1 + seen->visitors);
    } else if (place->occupants == SHIFT && seen->is_quiet) {
        other = (PeopleCase){.chance = 1 - place->stay_chance, .variance = EXACT_VARIANCE};
    } else if (place->occupants == GUESTS) {
        usual.level_share = seen->traffic.outgoers + 1;
    } else {
        double spread = 1 + ODD_DAY_SPREAD * fabs(state->mean[LEVEL]);
        other = (PeopleCase){.chance = ODD_DAY_CHANCE, .level_share = 1, .variance = square(spread)};
    }
    usual.chance = 1 - other.chance;
    if (place->occupants == NOBODY) other.chance /= pow(fmax(other.mean, 1), STAYERS_POWER);
    if (place->occupants == HOUSEBOUND) {
        moved.chance = other.chance * MOVING_SHARE * fmin(fmax(state->mean[LEVEL], 0) / LARGE_HOME, 1);
        other.chance -= moved.chance;
    }
    cases[0] = usual;
    cases[1] = other;
    cases[2] = moved;
}

/* Of the traffic round a low, and of the people whom the updated filter puts inside at it. */
double place_likelihood(const Place *place, const Gaussian *state, const Observation *low) {
    double if_nobody = low->is_quiet ? 1 : BUSY_IF_NOBODY;
    if (place->occupants == NOBODY) return if_nobody;
    if (place->occupants == VISITORS) return low->is_quiet ? QUIET_IF_VISITORS : 1;
    /* Only the first low can tell people who never leave from nobody, so no later one may favour either. */
    if (place->occupants == HOUSEBOUND || place->occupants == NIGHT_STAFF)
        return if_nobody * (1 - USUAL_STAY_CHANCE) / (1 - ODD_DAY_CHANCE);
    double inside = low->net - state->mean[OFFSET];
    double variance = fmax(state->covariance[OFFSET][OFFSET], EXACT_VARIANCE);
    double not_negative_chance = erfc(-(inside + 0.5) / sqrt(2 * variance)) / 2;
    return not_negative_chance * (low->is_lull ? LULL_IF_RESIDENTS : 1);
}

/* Near 1 well below the limit, a half at it, and near 0 well above. */
static double below(double value, double limit, double sharpness) { return 1 / (1 + pow(value / limit, sharpness)); }

/* From 0 to 1: how well the usual traffic fits this kind of place. It multiplies the prior. */
double place_support(const Place *place, double level, const Drift *drift) {
    const Traffic *usual = &drift->usual;
    double few_go_out = below(usual->outgoers, MOST_OUTGOERS, OUTGOERS_SHARPNESS);
    double leave_singly = below(usual->most_exits / (usual->crossings / 2 + 1), SHIFT_RUSH_SHARE, RUSH_SHARPNESS);
    if (place->occupants == GUESTS) return 1 - few_go_out;
    if (place->occupants == SHIFT) return 1 - leave_singly;
    if (place->occupants == NIGHT_STAFF) return square(usual->all_hours);
    if (place->persistence <= WANDERING_PERSISTENCE) return 1;
    double is_busy = square(fmin(usual->crossings / LEAST_CROSSINGS, 1));
    double rises = fmax(level - drift->first_count, 0) / (usual->rise + 1);
    double some_stay = 1 - below(usual->rise / (usual->crossings + 1), LEAST_RISE_SHARE, PASSING_SHARPNESS);
    double sleep = 1 - (1 - ALL_HOURS_SUPPORT) * square(usual->all_hours);
    return few_go_out * is_busy * some_stay * sleep * leave_singly * below(rises, MOST_RISES, RISES_SHARPNESS);
}
