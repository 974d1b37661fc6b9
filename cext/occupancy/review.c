/* The review: move the belief by the crossings, widen it by the learnt errors, weigh it by who left, and decide.
   A "ghost" is someone who is still counted as inside after they have left. */
#include <math.h>

#include "occupancy.h"

static const double LEAST_LIKELIHOOD = 1e-20;  /* so that no evidence rules a count out altogether */
static const double LEAST_ERROR_RATE = 0.0002; /* below this the belief is not widened, which saves work */
static const double MISS_SHARE = 0.75;         /* of errors are missed crossings, and the rest are false ones */
static const double MOST_MISSED_RATE = 0.04;   /* errors beyond this rate are put down to neither */
static const double EXPECTED_SHARE = 0.2;      /* a missed exit leaves no trace, so expected exits count this much */
static const double CROWDING = 0.18;           /* people leave together, so each of many exits is weaker evidence */
static const double STAY_SHAPE = 6; /* of the stays' Lomax distribution; less spares lone stayers, and ghosts too */

/* A rush is a period in which at least so many leave, and at least this share of those who seem to remain. */
static const double RUSH_PEOPLE = 4;
static const double RUSH_SHARE = 0.4;
static const double RUSH_CHANCE = 0.3; /* that a rush holds the burst of errors, on a day that has one */

/* An event, such as a party or a night's work, is a time in which people stay far longer than is usual. */
static const double EVENT_LEAVING = 0.02;       /* as a share of the usual rate */
static const double EVENT_START_CHANCE = 0.001; /* in any period */
static const double EVENT_END_CHANCE = 0.03;
static const double CROWD_START_CHANCE = 0.2; /* in a period that brings a crowd */
static const double CROWD_TIMES = 3;          /* a crowd is so many times the usual entries, and CROWD_MORE more */
static const double CROWD_MORE = 2;

static const double LOW_VARIANCE = 0.15;          /* is added to the verdict's, which is only roughly normal */
static const double LOW_OVERRULES_CHANCE = 0.002; /* that the belief has gone astray, and the verdict is right */

static const double UNSEEN_PACE = 1.5;   /* how much faster than usual people may have come and gone in an outage */
static const double UNSEEN_CHANCE = 0.3; /* in each period, that they did so at the door that is down */

static const double HYSTERESIS = 0.08; /* the count stays while it is within this probability of the median */
/* To put out the light on someone is worse than to leave it on, so a count of 0 needs more than an even chance. */
static const double BECOMES_EMPTY_CHANCE = 0.85;
static const double STAYS_EMPTY_CHANCE = 0.75;

static const double RANGE_TAIL = 0.05;     /* of the belief is left out at each end of the range */
static const double OFFSET_SIGMAS = 1.6;   /* the same for the doubt about the offset */
static const double RESIDENT_SIGMAS = 2.1; /* instead, where people live, as the tails are longer there */

/* An owner's count is more than errors can explain if it is above so many times the range, and SURPRISE_MORE more. */
static const double SURPRISE_TIMES = 1.25;
static const double SURPRISE_MORE = 8;

static const double NEW_HOURS = 6; /* an owner's count so soon is of people who were in before the counter */

static void start(State *state, double count) {
    *state = (State){.plain_count = count, .diary.first_net = count};
    belief_set(&state->belief, count);
    drift_start(&state->drift, count);
}

void occupancy_start(State *state) { start(state, 0); }

int occupancy_is_valid(const State *state) {
    return diary_is_valid(&state->diary) && drift_is_valid(&state->drift) && state->belief.step >= 1;
}

static void allow_for_errors(State *state, const occupancy_period *period, double expected_exits) {
    const Verdict *verdict = &state->drift.verdict;
    if (verdict->error_rate < LEAST_ERROR_RATE) return;
    double rate = fmax(fmin(verdict->error_rate, MOST_MISSED_RATE), fabs(verdict->bias));
    double share = EXPECTED_SHARE / (1 + CROWDING * expected_exits);
    double true_exits = (1 - share) * period->went_out + share * expected_exits;
    double gaining = MISS_SHARE * period->went_in + (1 - MISS_SHARE) * period->went_out;
    double losing = MISS_SHARE * true_exits + (1 - MISS_SHARE) * period->went_in;
    /* Errors beyond that rate, and the doubt about the bias, which grows all day, go either way alike. */
    double either = fmax(verdict->error_rate - rate, 0) / 2 + verdict->bias_variance * state->diary.crossings;
    either *= period->went_in + period->went_out;
    belief_spread(&state->belief, (rate - verdict->bias) * gaining + either, (rate + verdict->bias) * losing + either);
}

/* When a crowd leaves at once, many may be hidden behind others, and those who seem to remain may all have gone.
   That shows once the last stragglers are out. */
static void allow_for_rush(State *state, const occupancy_period *period) {
    const Verdict *verdict = &state->drift.verdict;
    double remaining = belief_quantile(&state->belief, 0.5);
    double gone = period->went_out - period->went_in;
    if (gone >= fmax(RUSH_PEOPLE, RUSH_SHARE * remaining)) {
        state->is_after_rush = 1;
        state->event_chance = fmin(state->event_chance, EVENT_START_CHANCE); /* whatever kept them is over */
    }
    if (period->went_in >= RUSH_PEOPLE && gone <= 0) state->is_after_rush = 0;
    int have_stopped = state->had_exits && period->went_out == 0;
    if (state->is_after_rush && have_stopped && verdict->error_rate >= LEAST_ERROR_RATE)
        belief_blend(&state->belief, 0, 0, RUSH_CHANCE * verdict->burst_chance);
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
    /* The door that is down may be one of many, or the one by which nearly all have left. */
    belief_blend(&state->belief, low, high, UNSEEN_CHANCE);
    double most_remaining = round(low + 2 * sqrt(state->unseen_out) + high - period->count);
    belief_blend(&state->belief, low, fmin(most_remaining, high), UNSEEN_CHANCE);
}

static void allow_for_event(State *state, const occupancy_period *period, double arriving) {
    /* None starts after a rush, or it would excuse the ghosts of a burst all night. */
    double start_chance = state->is_after_rush ? 0 : EVENT_START_CHANCE;
    if (period->went_in > CROWD_TIMES * arriving + CROWD_MORE) start_chance = CROWD_START_CHANCE;
    state->event_chance = state->event_chance * (1 - EVENT_END_CHANCE) + (1 - state->event_chance) * start_chance;
}

/* Exits in this period for each person. Real stays have a long tail, so the longer nobody has crossed, the slower the
   people who remain are taken to be. */
static double leaving_now(State *state, const occupancy_period *period) {
    double usual = habits_leaving(&state->habits, period->half_hour, period->is_closed);
    double leaving = usual * STAY_SHAPE / (STAY_SHAPE + state->overdue_exits);
    int is_idle = period->went_in + period->went_out == 0 && !period->is_untimed;
    state->overdue_exits = is_idle ? state->overdue_exits + usual : 0;
    return leaving;
}

/* The Poisson likelihood of so many exits, as a logarithm, and as a share of the most that it can be. */
static double log_likelihood(double exits, double expected) {
    return exits > 0 ? exits * log(expected / exits) + exits - expected : -expected;
}

/* Each person leaves at the rate that is usual for this time. So those who stay when everyone goes are likely to be
   ghosts, unless there is an event. A sleeper is not, since nobody ever leaves a bedroom at 04:00. */
static void weigh_exits(State *state, const occupancy_period *period, double leaving, double expected_exits) {
    Belief *belief = &state->belief;
    double exits = period->went_out;
    double weight = 1 / (1 + CROWDING * (exits + expected_exits));
    double in_event = 0;
    for (int cell = 0; cell < OCCUPANCY_CELLS; cell++) {
        if (belief->chance[cell] == 0) continue;
        double present = fmax(fmax(belief_count(belief, cell), 0) + exits - period->went_in / 2, exits / 2);
        double usual = (1 - state->event_chance) * exp(weight * log_likelihood(exits, leaving * present));
        double event = state->event_chance * exp(weight * log_likelihood(exits, EVENT_LEAVING * leaving * present));
        in_event += belief->chance[cell] * event;
        belief->chance[cell] *= (float)(usual + event + LEAST_LIKELIHOOD);
    }
    state->event_chance = fmin(in_event / belief_scale(belief), 1);
}

/* Draw the belief towards what the lows say, which bounds the drift where exits say little. A burst may have come since
   the low, so a count far from the verdict keeps that chance, or the ghosts that were cleared would come back. */
static void weigh_verdict(State *state) {
    const Verdict *verdict = &state->drift.verdict;
    Belief *belief = &state->belief;
    double crossings = state->diary.crossings;
    double mean = fmax(diary_net(&state->diary, state->diary.length) - verdict->offset - verdict->bias * crossings, 0);
    double variance = verdict->offset_variance + (verdict->error_rate + verdict->bias_variance * crossings) * crossings;
    double width = 2 * (variance + LOW_VARIANCE * square(belief->step));
    for (int cell = 0; cell < OCCUPANCY_CELLS; cell++) {
        double apart = belief_count(belief, cell) - mean;
        belief->chance[cell] *= (float)(exp(-square(apart) / width) + verdict->burst_chance + LEAST_LIKELIHOOD);
    }
    double overruled = LOW_OVERRULES_CHANCE / (LOW_OVERRULES_CHANCE + belief_scale(belief));
    double reach = sqrt(3 * variance); /* of an even spread with that variance */
    belief_blend(belief, fmax(round(mean - reach), 0), round(mean + reach), overruled);
}

static double best_count(const Belief *belief, double shown) {
    double count = shown;
    if (shown < belief_quantile(belief, 0.5 - HYSTERESIS) || shown > belief_quantile(belief, 0.5 + HYSTERESIS))
        count = fmax(belief_quantile(belief, 0.5), 0);
    if (count == 0 && belief_quantile(belief, shown > 0 ? BECOMES_EMPTY_CHANCE : STAYS_EMPTY_CHANCE) > 0) count = 1;
    return count;
}

static occupancy_estimate with_range(const State *state, double count) {
    const Belief *belief = &state->belief;
    const Verdict *verdict = &state->drift.verdict;
    double median = belief_quantile(belief, 0.5);
    double doubt = (verdict->has_residents ? RESIDENT_SIGMAS : OFFSET_SIGMAS) * sqrt(verdict->offset_variance);
    double hidden = verdict->hidden_people;
    double low = median - round(hypot(median - belief_quantile(belief, RANGE_TAIL), doubt));
    double high = median + round(hypot(belief_quantile(belief, 1 - RANGE_TAIL) - median, doubt) + hidden);
    return (occupancy_estimate){(int64_t)count, (int64_t)fmax(fmin(low, count), 0), (int64_t)fmax(high, count)};
}

occupancy_estimate occupancy_review(State *state, const occupancy_period *period) {
    Belief *belief = &state->belief;
    double change = period->went_in - period->went_out;
    diary_add(&state->diary, period);
    state->diary.length++;
    trust_check_floor(state, period);
    state->plain_count = state->has_corrected ? fmax(state->plain_count + change, 0) : period->count;

    double leaving = leaving_now(state, period);
    double arriving = habits_arriving(&state->habits, period->half_hour);
    allow_for_event(state, period, arriving);
    double present = fmax(belief_quantile(belief, 0.5), 0) + period->went_in / 2;
    double expected_exits = leaving * present * (1 - state->event_chance * (1 - EVENT_LEAVING));

    belief->first += change;
    allow_for_errors(state, period, expected_exits);
    belief_floor(belief, period->has_hit_floor ? period->count : 0);
    allow_for_rush(state, period);
    allow_for_outage(state, period, habits_leaving(&state->habits, period->half_hour, period->is_closed), arriving);
    if (!period->is_untimed) weigh_exits(state, period, leaving, leaving * present);
    if (diary_is_day_over(&state->diary, &state->drift)) {
        diary_close_day(&state->diary, &state->drift, &state->habits);
        if (!period->is_untimed) weigh_verdict(state);
    }
    if (period->is_untimed) return with_range(state, period->count);

    trust_review(state);
    double count = trust_limit(state, best_count(belief, period->count));
    state->has_corrected = count != state->plain_count;
    return with_range(state, count);
}

/* Whether the owner has counted people who must have been inside all along, so that what was learnt is wrong. */
static int is_surprise(const State *state, const occupancy_period *period) {
    double most = belief_quantile(&state->belief, 1 - RANGE_TAIL) + period->went_in - period->went_out;
    return period->count > fmax(most, 0) * SURPRISE_TIMES + SURPRISE_MORE;
}

void occupancy_set(State *state, const occupancy_period *period, int is_seen) {
    diary_add(&state->diary, period);
    int is_new = state->drift.lows == 0 && state->diary.days == 0 && state->diary.length < NEW_HOURS * PERIODS_AN_HOUR;
    if (is_seen && (is_new || is_surprise(state, period))) {
        start(state, period->count);
        return;
    }
    if (is_seen) diary_close_at_count(&state->diary, &state->drift, &state->habits, period->count);
    belief_set(&state->belief, period->count);
    state->unseen_in = state->unseen_out = 0;
    state->overdue_exits = 0;
    state->plain_count = period->count;
    state->has_corrected = 0;
}
