/* Decides how far the count may be corrected. A faultless counter must be left alone, and people who stay look just
   like missed exits at first. So the more a correction could take away, the more evidence of errors it needs. */
#include <math.h>

#include "occupancy.h"

static const double LEARNING_DAYS = 4;     /* with no corrections at all */
static const double OUTAGE_VARIANCE = 0.5; /* an outage that adds more to the offset's has probably hidden someone */

/* Limits on the chance that the counter is faultless. */
static const double TRUSTED_CHANCE = 0.14; /* above it, corrections are taken back */
static const double DOUBTED_CHANCE = 0.05; /* more would lose someone who stays at home for a few days */
static const double ERRING_CHANCE = 0.008; /* in a typical room; more would take people from a ward that is filling */

static const double TYPICAL_STAY_H = 1.7;
static const double TYPICAL_OUTGOER_SHARE = 0.03; /* of the day's rise */
static const double NIGHT_STAFF_STAY_H = 5;       /* is added where traffic never stops, since visits hide the staff */

/* In any place, so small a chance is enough. It grows from the first to the second, since errors pile up meanwhile. */
static const double FIRST_WEEK_CHANCE = 1e-5;
static const double LATER_CHANCE = 3e-4;

/* A first missed exit shows within hours where stays are brief, long before the day's low. */
static const double MOMENTARY_STAY_H = 0.5;
static const double OVERSTAYED_CHANCE = 0.03; /* that the plain count's people are all still inside */

static double typical_stay_h(const State *state) {
    return habits_mean_stay_h(&state->habits) + NIGHT_STAFF_STAY_H * square(state->drift.usual.all_hours);
}

static int has_overstayed(const State *state) {
    return state->diary.days >= LEARNING_DAYS && typical_stay_h(state) < MOMENTARY_STAY_H &&
           belief_quantile(&state->belief, 1 - OVERSTAYED_CHANCE) < state->plain_count;
}

/* Places that never empty give lows that can look like drift for weeks. Their signs are long stays, and people who
   sleep in and go out, so both call for more evidence. The powers were fitted on simulated places and real rooms. */
static double erring_chance(const State *state) {
    if (state->drift.may_be_unsound) return DOUBTED_CHANCE;
    const Traffic *usual = &state->drift.usual;
    double stay_h = typical_stay_h(state);
    double outgoer_share = fmax(usual->outgoers / (usual->rise + 1), TYPICAL_OUTGOER_SHARE);
    double chance = ERRING_CHANCE * square(TYPICAL_OUTGOER_SHARE / outgoer_share) * pow(TYPICAL_STAY_H / stay_h, 3);
    double weeks = state->diary.days / 7.0;
    double least = fmin(FIRST_WEEK_CHANCE * pow(weeks, 3), LATER_CHANCE);
    return fmin(fmax(chance, least), DOUBTED_CHANCE);
}

/* More exits than entries prove an error, except before the first low: those may have been in from the start. */
void trust_check_floor(State *state, const occupancy_period *period) {
    Drift *drift = &state->drift;
    double lowest = diary_net(&state->diary, state->diary.length) - (period->has_hit_floor ? period->count : 0);
    if (lowest >= drift->known_offset) return;
    if (drift->lows == 0) {
        state->diary.first_net += drift->known_offset - lowest;
        drift->may_be_unsound = 1;
    } else {
        drift->has_erred = 1;
        drift->verdict.faultless_chance = 0;
    }
}

/* Between the limits the trust stays as it is, so that the count does not jump to and fro. */
void trust_review(State *state) {
    double chance = state->diary.outage_variance > OUTAGE_VARIANCE ? 0 : state->drift.verdict.faultless_chance;
    if (state->diary.days < LEARNING_DAYS || chance > TRUSTED_CHANCE)
        state->trust = OCCUPANCY_TRUSTED;
    else if (state->trust == OCCUPANCY_ERRING || chance < erring_chance(state))
        state->trust = OCCUPANCY_ERRING;
    else if (chance < DOUBTED_CHANCE)
        state->trust = OCCUPANCY_DOUBTED;
}

/* The nearest count that is allowed. */
double trust_limit(const State *state, double count) {
    if (state->trust == OCCUPANCY_ERRING) return count;
    double most_people = state->trust == OCCUPANCY_DOUBTED || has_overstayed(state) ? 1 : 0;
    return fmin(fmax(count, state->plain_count - most_people), state->plain_count + most_people);
}
