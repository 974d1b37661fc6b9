/* The review: move the belief by the crossings, widen it by the learnt errors, weigh it by who left, and decide. */
#include <math.h>
#include <string.h>

#include "occupancy.h"

static const double UNTHINKABLE = 1e-20;     /* no evidence rules anything out altogether */
static const double FAULTLESS_RATE = 0.0002; /* a counter that has shown fewer errors than this is taken at its word */
static const double MISS_SHARE = 0.75;       /* of errors are missed crossings, and the rest false ones */
static const double MOST_MISSED = 0.04;      /* beyond this error rate, nothing is assumed of their cause */
static const double EXPECTED_SHARE = 0.5;    /* a missed exit leaves no trace, so expected ones count too */
static const double CROWDING = 0.18;         /* people leave together, so each of many exits says less */

/* A rush: so many leave in one period, and so large a share of those who seem to remain. */
static const double RUSH_PEOPLE = 4;
static const double RUSH_SHARE = 0.4;
static const double RUSH_CHANCE = 0.3; /* that it holds the burst of a day that has one */

/* An event, such as a party or a night's work, in which people stay far longer than is usual. */
static const double EVENT_LEAVING = 0.02; /* as a share of the usual rate */
static const double EVENT_STARTS = 0.001; /* its chance in any period... */
static const double EVENT_ARRIVES = 0.2; /* ...and in one that brings far more people than usual */
static const double EVENT_ENDS = 0.03;
static const double MANY_TIMES = 3; /* "far more": so many times as many... */
static const double MANY_MORE = 2;  /* ...and so many more */

static const double LOW_VARIANCE = 0.15;   /* added to that of the daily low's verdict, which is only roughly normal */
static const double LOW_OVERRULES = 0.002; /* the chance that the belief has gone astray, and that verdict is right */

static const double UNSEEN_PACE = 1.5;   /* how much faster than usual people may have come and gone unobserved */
static const double UNSEEN_WEIGHT = 0.3; /* the chance, each period, that they did so at the door that is down */

/* The count is left alone at first, and while a faultless counter and real people may explain the lows. */
static const double LEARNING_DAYS = 4;
static const double MAY_BE_RIGHT = 0.03;
static const double MAY_BE_RESIDENTS = 0.01; /* stricter where people live, as their number can wander for weeks */
static const double TAKE_BACK = 0.14;        /* at this chance, earlier corrections are taken back */

static const double HYSTERESIS = 0.08;     /* the count stays while it is within this share of the median */
static const double BECOMES_EMPTY = 0.85;  /* to put out the light on someone is worse than to leave it on... */
static const double STAYS_EMPTY = 0.75;    /* ...so a count of 0 needs these chances */
static const double RANGE_TAIL = 0.05;     /* left out at each end */
static const double OFFSET_SIGMAS = 1.6;   /* the same for the doubt about the last low... */
static const double RESIDENT_SIGMAS = 2.1; /* ...whose tails are longer where people live */
static const double NEWS_TIMES = 1.25, NEWS_MORE = 8; /* an owner's count above that much of the range is news */

static void start(State *state, double count) {
    memset(state, 0, sizeof(State));
    belief_set(&state->belief, count);
    drift_start(&state->drift, count);
    state->diary.first_net = count;
}

void occupancy_start(State *state) { start(state, 0); }

int occupancy_is_valid(const State *state) {
    return diary_is_valid(&state->diary) && drift_is_valid(&state->drift) && state->belief.step >= 1;
}

static void allow_for_errors(State *state, const occupancy_period *period, double expected_exits) {
    const Drift *drift = &state->drift;
    if (drift->verdict.error_rate < FAULTLESS_RATE) return;
    double rate = fmax(fmin(drift->verdict.error_rate, MOST_MISSED), fabs(drift->verdict.bias));
    double share = EXPECTED_SHARE / (1 + CROWDING * expected_exits);
    double true_exits = (1 - share) * period->went_out + share * expected_exits;
    double gaining = MISS_SHARE * period->went_in + (1 - MISS_SHARE) * period->went_out;
    double losing = MISS_SHARE * true_exits + (1 - MISS_SHARE) * period->went_in;
    /* Wilder errors, and the doubt about the bias, which grows all day, go either way alike. */
    double either = fmax(drift->verdict.error_rate - rate, 0) / 2 + drift->verdict.bias_variance * state->diary.crossings;
    either *= period->went_in + period->went_out;
    belief_spread(&state->belief, (rate - drift->verdict.bias) * gaining + either, (rate + drift->verdict.bias) * losing + either);
}

/* When a crowd leaves at once, many may be hidden behind others, and those who seem to remain may all have gone.
   That shows once the last stragglers are out. */
static void allow_for_rush(State *state, const occupancy_period *period) {
    double remaining = belief_quantile(&state->belief, 0.5), gone = period->went_out - period->went_in;
    if (gone >= fmax(RUSH_PEOPLE, RUSH_SHARE * remaining)) {
        state->is_after_rush = 1;
        state->event_chance = fmin(state->event_chance, EVENT_STARTS); /* whatever kept them is over */
    }
    if (period->went_in >= RUSH_PEOPLE && gone <= 0) state->is_after_rush = 0;
    int have_stopped = state->had_exits && period->went_out == 0;
    if (state->is_after_rush && have_stopped && state->drift.verdict.error_rate >= FAULTLESS_RATE)
        belief_blend(&state->belief, 0, 0, RUSH_CHANCE * state->drift.verdict.burst_chance);
    if (remaining < 1) state->is_after_rush = 0;
    state->had_exits = period->went_out > 0;
}

static void allow_for_outage(State *state, const occupancy_period *period, double leaving, double arriving) {
    if (period->lost == 0) {
        state->diary.outage_variance += (square(state->unseen_in) + square(state->unseen_out)) / 2;
        state->unseen_in = state->unseen_out = 0;
        return;
    }
    double pace = period->lost * UNSEEN_PACE;
    state->unseen_in = state->unseen_in * exp(-leaving * period->lost) + pace * arriving;
    state->unseen_out -= expm1(-leaving * pace) * fmax(period->count - state->unseen_out, 0);
    double low = fmax(round(period->count - state->unseen_out - sqrt(state->unseen_out)), 0);
    double high = round(period->count + state->unseen_in + sqrt(state->unseen_in));
    /* The door that is down may be one of many, or the one that everybody takes. */
    belief_blend(&state->belief, low, high, UNSEEN_WEIGHT);
    double most_left = round(low + 2 * sqrt(state->unseen_out) + high - period->count);
    belief_blend(&state->belief, low, fmin(most_left, high), UNSEEN_WEIGHT);
}

/* The Poisson chance of so many exits, as a logarithm, and as a share of the most that it can be. */
static double log_chance(double exits, double expected) {
    return exits > 0 ? exits * log(expected / exits) + exits - expected : -expected;
}

/* Each person leaves at the rate that is usual for this time. So those who stay when everyone goes are likely to be
   ghosts, unless there are too many for that. A sleeper is not, since nobody ever leaves a bedroom at 04:00. */
static void weigh_exits(State *state, const occupancy_period *period, double leaving, double expected_exits) {
    Belief *belief = &state->belief;
    double exits = period->went_out, weight = 1 / (1 + CROWDING * (exits + expected_exits)), in_event = 0;
    for (int cell = 0; cell < OCCUPANCY_CELLS; cell++) {
        if (belief->chance[cell] == 0) continue;
        double present = fmax(fmax(belief_count(belief, cell), 0) + exits - period->went_in / 2, exits / 2);
        double usual = (1 - state->event_chance) * exp(weight * log_chance(exits, leaving * present));
        double event = state->event_chance * exp(weight * log_chance(exits, EVENT_LEAVING * leaving * present));
        in_event += belief->chance[cell] * event;
        belief->chance[cell] *= (float)(usual + event + UNTHINKABLE);
    }
    state->event_chance = fmin(in_event / belief_scale(belief), 1);
}

/* Draw the belief towards what the daily lows say. This bounds the drift where exits say little.
   A burst may have come since the low, so a count far from it keeps that chance, or cleared ghosts would come back. */
static void weigh_low(State *state) {
    const Drift *drift = &state->drift;
    Belief *belief = &state->belief;
    double crossings = state->diary.crossings;
    double mean = fmax(diary_net(&state->diary, state->diary.length) - drift->verdict.offset - drift->verdict.bias * crossings, 0);
    double variance = drift->verdict.offset_variance + (drift->verdict.error_rate + drift->verdict.bias_variance * crossings) * crossings;
    double width = 2 * (variance + LOW_VARIANCE * square(belief->step));
    for (int cell = 0; cell < OCCUPANCY_CELLS; cell++) {
        double apart = belief_count(belief, cell) - mean;
        belief->chance[cell] *= (float)(exp(-square(apart) / width) + drift->verdict.burst_chance + UNTHINKABLE);
    }
    double overruled = LOW_OVERRULES / (LOW_OVERRULES + belief_scale(belief));
    double reach = sqrt(3 * variance); /* of an even spread with that variance */
    belief_blend(belief, fmax(round(mean - reach), 0), round(mean + reach), overruled);
}

static int knows_errors(const State *state) {
    double most = state->drift.verdict.has_residents ? MAY_BE_RESIDENTS : MAY_BE_RIGHT;
    return state->diary.days >= LEARNING_DAYS && state->drift.verdict.faultless_chance < most;
}

static double choose_count(State *state, const occupancy_period *period) {
    const Belief *belief = &state->belief;
    double count = period->count;
    if (period->is_untimed) return count;
    if (state->drift.verdict.faultless_chance > TAKE_BACK && state->has_corrected) {
        state->has_corrected = 0;
        return state->plain_count;
    }
    if (knows_errors(state)) {
        if (count < belief_quantile(belief, 0.5 - HYSTERESIS) || count > belief_quantile(belief, 0.5 + HYSTERESIS))
            count = fmax(belief_quantile(belief, 0.5), 0);
        if (count == 0 && belief_quantile(belief, period->count > 0 ? BECOMES_EMPTY : STAYS_EMPTY) > 0) count = 1;
        state->has_corrected |= count != period->count;
    }
    return count;
}

static occupancy_estimate with_range(const State *state, double count) {
    const Belief *belief = &state->belief;
    double sigmas = state->drift.verdict.has_residents ? RESIDENT_SIGMAS : OFFSET_SIGMAS;
    double median = belief_quantile(belief, 0.5), doubt = sigmas * sqrt(state->drift.verdict.offset_variance);
    double low = median - round(hypot(median - belief_quantile(belief, RANGE_TAIL), doubt));
    double high = median + round(hypot(belief_quantile(belief, 1 - RANGE_TAIL) - median, doubt) + state->drift.verdict.hidden_people);
    return (occupancy_estimate){(int64_t)count, (int64_t)fmax(fmin(low, count), 0), (int64_t)fmax(high, count)};
}

occupancy_estimate occupancy_review(State *state, const occupancy_period *period) {
    Belief *belief = &state->belief;
    diary_add(&state->diary, period);
    state->diary.length++;
    state->plain_count = fmax(state->plain_count + period->went_in - period->went_out, 0);
    if (!state->has_corrected) state->plain_count = period->count;

    double leaving = habits_leaving(&state->habits, period->half_hour, period->is_closed);
    double arriving = habits_arriving(&state->habits, period->half_hour);
    double starts = state->is_after_rush ? 0 : EVENT_STARTS; /* or it would excuse the ghosts of a burst all night */
    if (period->went_in > MANY_TIMES * arriving + MANY_MORE) starts = EVENT_ARRIVES;
    state->event_chance = state->event_chance * (1 - EVENT_ENDS) + (1 - state->event_chance) * starts;
    double present = fmax(belief_quantile(belief, 0.5), 0) + period->went_in / 2;
    double expected_exits = leaving * present * (1 - state->event_chance * (1 - EVENT_LEAVING));

    belief->first += period->went_in - period->went_out;
    allow_for_errors(state, period, expected_exits);
    belief_floor(belief, period->has_hit_floor ? period->count : 0);
    allow_for_rush(state, period);
    allow_for_outage(state, period, leaving, arriving);
    if (!period->is_untimed) weigh_exits(state, period, leaving, leaving * present);
    if (diary_is_day_over(&state->diary, &state->drift)) {
        diary_close_day(&state->diary, &state->drift, &state->habits);
        if (!period->is_untimed) weigh_low(state);
    }
    return with_range(state, choose_count(state, period));
}

/* Far more are inside than errors can explain, so they were there all along, and what was learnt is wrong. */
static int is_news(const State *state, const occupancy_period *period) {
    double believed = belief_quantile(&state->belief, 1 - RANGE_TAIL) + period->went_in - period->went_out;
    return period->count > fmax(believed, 0) * NEWS_TIMES + NEWS_MORE;
}

void occupancy_set(State *state, const occupancy_period *period, int is_seen) {
    diary_add(&state->diary, period);
    if (is_seen && is_news(state, period)) {
        start(state, period->count);
        return;
    }
    if (is_seen) diary_close_at_count(&state->diary, &state->drift, &state->habits, period->count);
    belief_set(&state->belief, period->count);
    state->unseen_in = state->unseen_out = 0;
    state->plain_count = period->count;
    state->has_corrected = 0;
}
