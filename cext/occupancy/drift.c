/* Learns the counter's errors from each day's low, which is the offset plus those who were truly inside. Errors add up
   from day to day and real people do not, so over some days the lows tell the two apart.

   This is multiple-model estimation. There is a Kalman filter for each pair of a kind of place and a kind of counter,
   and each is weighted by its prior and by how well it has predicted the lows. */
#include <math.h>

#include "hypotheses.h"

/* Unsound counters could explain any residents away, so they are only paired with places that have none. */
_Static_assert(OCCUPANCY_FILTERS == PLACES * SOUND_COUNTERS + PLACES_WITHOUT_RESIDENTS * (COUNTERS - SOUND_COUNTERS),
               "there is a filter for each pair");

static const double BIAS_PERSISTENCE = 0.995;   /* over a day; under 1, as light and furniture change */
static const double TRAFFIC_DAYS = 14;          /* over which the usual traffic is averaged */
static const double OUTGOERS_DAYS = 3;          /* fewer, to keep up with a hotel that is filling */
static const double LEAST_LOG_LIKELIHOOD = -25; /* behind the best filter; a floor lets any filter come back */
static const double ABSURD_RISES = 4;           /* the low has grown by so many times a day's rise */
static const double HIDDEN_CHANCE = 0.1;        /* at this chance of residents, the range has room for them */
static const double LEAST_HIDDEN = 1.5;         /* people, as night staff may not have shown in the first low */

static Gaussian unpack(const Filter *filter) {
    Gaussian state = {0};
    for (int i = 0; i < TERMS; i++) {
        state.mean[i] = filter->mean[i];
        for (int j = 0; j < TERMS; j++) state.covariance[i][j] = filter->covariance[i][j];
    }
    return state;
}

static void pack(Filter *filter, const Gaussian *state) {
    for (int i = 0; i < TERMS; i++) {
        filter->mean[i] = (float)state->mean[i];
        for (int j = 0; j < TERMS; j++) filter->covariance[i][j] = (float)state->covariance[i][j];
    }
}

/* Update a filter for each thing that may have happened, and merge the outcomes. Its origin moves to `seen`. */
static void update_filter(Filter *filter, const Observation *seen, const Drift *drift) {
    const Place *place = &PLACE[filter->place];
    const Counter *counter = &COUNTER[filter->counter];
    Gaussian before = unpack(filter);
    double likelihood = 1;
    if (!seen->is_exact) {
        if (drift->lows == 1) likelihood = place_start(place, &before, seen, drift);
        kalman_fade_term(&before, BIAS, BIAS_PERSISTENCE, counter_bias_variance(counter));
        kalman_fade_term(&before, SWING, place->persistence, place->swing_variance * drift->usual.crossings);
    }
    before.covariance[OFFSET][OFFSET] += seen->outage_variance;

    ErrorCase errors[ERROR_CASES];
    PeopleCase people[PEOPLE_CASES];
    counter_cases(counter, &before, seen, drift->usual.crossings, errors);
    place_cases(place, &before, seen, people);
    Gaussian after = {0};
    for (int error = 0; error < ERROR_CASES; error++)
        for (int who = 0; who < PEOPLE_CASES; who++)
            if (errors[error].chance * people[who].chance > 0) {
                Gaussian outcome = kalman_update(before, errors[error], people[who], seen->net);
                kalman_merge(&after, &outcome);
            }

    likelihood *= after.weight * (seen->is_exact ? 1 : place_likelihood(place, &after, seen));
    filter->log_likelihood += (float)fmax(log(likelihood), LEAST_LOG_LIKELIHOOD);
    after.mean[OFFSET] -= seen->net;
    pack(filter, &after);
}

static int has_residents(const Filter *filter) { return filter->place >= PLACES_WITHOUT_RESIDENTS; }

/* Its probability, up to a factor that all filters share. Unsound counters only count after a sign of errors. */
static double weight_of(const Filter *filter, const Drift *drift) {
    if (filter->counter >= SOUND_COUNTERS && !drift->has_erred && !drift->may_be_unsound) return 0;
    if (filter->counter == FAULTLESS && drift->has_erred && has_residents(filter)) return 0;
    const Place *place = &PLACE[filter->place];
    double prior = place->prior * COUNTER[filter->counter].prior * place_support(place, filter->mean[LEVEL], drift);
    return prior * exp((double)filter->log_likelihood);
}

/* By this filter, the chance that the net count is right. Even a faultless counter misses people in an outage. */
static double faultless_chance(const Filter *filter, const Drift *drift) {
    if (filter->counter != FAULTLESS || drift->has_erred) return 0;
    double error = drift->origin + filter->mean[OFFSET] - drift->known_offset;
    return kalman_rounded_chance(error, filter->covariance[OFFSET][OFFSET]);
}

static void rescale_likelihoods(Drift *drift) {
    float best = -INFINITY;
    for (int i = 0; i < OCCUPANCY_FILTERS; i++) best = fmaxf(best, drift->filters[i].log_likelihood);
    for (int i = 0; i < OCCUPANCY_FILTERS; i++)
        drift->filters[i].log_likelihood = fmaxf(drift->filters[i].log_likelihood - best, (float)LEAST_LOG_LIKELIHOOD);
}

static Verdict combine_filters(const Drift *drift) {
    Gaussian with_residents = {0}, without_residents = {0};
    Verdict verdict = {0};
    for (const Filter *filter = drift->filters; filter < drift->filters + OCCUPANCY_FILTERS; filter++) {
        Gaussian state = unpack(filter);
        state.weight = weight_of(filter, drift);
        kalman_merge(has_residents(filter) ? &with_residents : &without_residents, &state);
        verdict.error_rate += state.weight * COUNTER[filter->counter].error_rate;
        verdict.burst_chance += state.weight * COUNTER[filter->counter].burst_chance;
        verdict.empties_chance += state.weight * (PLACE[filter->place].occupants == NOBODY);
        verdict.faultless_chance += state.weight * faultless_chance(filter, drift);
    }
    double total = with_residents.weight + without_residents.weight;
    verdict.error_rate /= total;
    verdict.burst_chance /= total;
    verdict.empties_chance /= total;
    verdict.faultless_chance /= total;

    /* The offset is that of the likelier side, since one between the two would suit neither. */
    verdict.has_residents = with_residents.weight > without_residents.weight;
    const Gaussian *likelier = verdict.has_residents ? &with_residents : &without_residents;
    verdict.offset = drift->origin + likelier->mean[OFFSET];
    verdict.offset_variance = fmax(likelier->covariance[OFFSET][OFFSET], 0);
    verdict.bias = likelier->mean[BIAS];
    verdict.bias_variance = fmax(likelier->covariance[BIAS][BIAS], 0);

    /* Only those who were in at the first low can be hidden, or any burst would widen the range for weeks. */
    double hidden = fmin(likelier->mean[OFFSET] - with_residents.mean[OFFSET], fmax(drift->first_low, LEAST_HIDDEN));
    verdict.hidden_people = with_residents.weight > HIDDEN_CHANCE * total ? fmax(hidden, 0) : 0;
    return verdict;
}

static void add_to_usual(Traffic *usual, const Traffic *today, int lows) {
    double days = fmin(lows, TRAFFIC_DAYS);
    usual->crossings += (today->crossings - usual->crossings) / days;
    usual->rise += (today->rise - usual->rise) / days;
    usual->all_hours += (today->all_hours - usual->all_hours) / days;
    usual->most_exits += (today->most_exits - usual->most_exits) / days;
    usual->outgoers += (today->outgoers - usual->outgoers) / fmin(lows, OUTGOERS_DAYS);
}

/* With so many inside, and the net count at that number too. */
void drift_start(Drift *drift, double count) {
    *drift = (Drift){.first_count = count};
    Filter *filter = drift->filters;
    for (int place = 0; place < PLACES; place++)
        for (int counter = 0; counter < (place < PLACES_WITHOUT_RESIDENTS ? COUNTERS : SOUND_COUNTERS); counter++) {
            *filter = (Filter){.place = place, .counter = counter};
            filter->covariance[BIAS][BIAS] = (float)counter_bias_variance(&COUNTER[counter]);
            filter++;
        }
    drift->verdict = combine_filters(drift);
}

int drift_is_valid(const Drift *drift) {
    for (const Filter *filter = drift->filters; filter < drift->filters + OCCUPANCY_FILTERS; filter++)
        if (filter->place < 0 || filter->place >= PLACES || filter->counter < 0 || filter->counter >= COUNTERS)
            return 0;
    return 1;
}

void drift_observe(Drift *drift, Observation seen) {
    if (seen.is_exact) {
        drift->known_offset = seen.net;
        drift->has_erred = 0;
        drift->may_be_unsound = 0;
    } else {
        drift->lows++;
        if (drift->lows == 1) drift->first_low = seen.net;
        add_to_usual(&drift->usual, &seen.traffic, drift->lows);
        double growth = seen.net - drift->known_offset - drift->first_low;
        if (growth > ABSURD_RISES * (drift->usual.rise + 1)) drift->may_be_unsound = 1;
        seen.traffic.outgoers = drift->usual.outgoers; /* one day's would share the noise of its low */
    }
    seen.net -= drift->origin;
    for (int i = 0; i < OCCUPANCY_FILTERS; i++) update_filter(&drift->filters[i], &seen, drift);
    drift->origin += seen.net;
    rescale_likelihoods(drift);
    drift->verdict = combine_filters(drift);
}
