/* Each day's lowest sum is the offset plus those who were truly inside. Errors add up from day to day, and real people
   do not, so the lows can tell the two apart. A bank of Kalman filters does that: one for each pair of a kind of place
   and an error rate, weighted by how well it has foretold the lows. */
#include <math.h>
#include <stddef.h>

#include "occupancy.h"

/* A filter's terms. The true low is its usual level plus a swing that fades from day to day. */
enum { OFFSET, BIAS, LEVEL, SWING };

/* Who is inside at the low: mostly nobody, only those who are passing through, a steady few who hardly ever go out,
   or residents who come and go. These may be there from the first day, or move in slowly as in a new ward. A shift is
   there on some days and nobody on the others. Guests mostly go out by day, and a share of them stays behind.
   Clerks are the one or two who mind a place that is open at all hours. */
typedef enum { NOBODY, PASSERS, STEADY, RESIDENTS, NEWCOMERS, SHIFTS, GUESTS, CLERKS } Who;

typedef struct {
    double prior;
    Who who;
    double stays;    /* the share of days on which some stay in a place that also empties */
    double turnover; /* the variance of the residents' swing, for each of a day's crossings... */
    double memory;   /* ...and how much of the swing is left a day later */
} Kind;

typedef struct {
    double prior;
    double variance; /* for each crossing */
    double jumps;    /* the share of days with a burst of errors, of any size */
} ErrorRate;

enum { KINDS = 20, KINDS_WITHOUT_RESIDENTS = 4, RATES = 12, COUNTER_RATES = 7 };
_Static_assert(OCCUPANCY_FILTERS == KINDS * COUNTER_RATES + KINDS_WITHOUT_RESIDENTS * (RATES - COUNTER_RATES), "each pair");

static const Kind KIND[KINDS] = {
    {0.5, NOBODY, 0.02, 0, 0},           {0.15, NOBODY, 0.4, 0, 0},           {0.15, PASSERS, 0, 0, 0},
    {0.05, PASSERS, 0, 0.02, 0.4},       {0.005, STEADY, 0, 0.0001, 0},       {0.0025, RESIDENTS, 0, 0.008, 0.2},
    {0.0025, RESIDENTS, 0, 0.05, 0.1},   {0.0025, RESIDENTS, 0, 0.25, 0.2},   {0.0025, RESIDENTS, 0, 1.2, 0.2},
    {0.0025, RESIDENTS, 0, 0.15, 0.85},  {0.0025, RESIDENTS, 0, 0.8, 0.85},   {0.0025, NEWCOMERS, 0, 0.12, 0.8},
    {0.0025, NEWCOMERS, 0, 0.35, 0.85},  {0.0025, NEWCOMERS, 0, 0.7, 0.7},    {0.0025, NEWCOMERS, 0, 3, 0.8},
    {0.01, SHIFTS, 0.75, 0.03, 0},       {0.01, SHIFTS, 0.75, 0.25, 0},       {0.005, GUESTS, 0, 0.03, 0.3},
    {0.005, GUESTS, 0, 0.12, 0.3},       {0.6, CLERKS, 0, 0.001, 0}};
/* The last five would explain away any residents, so they are not tried with those, nor until the sum has been
   impossible: a counter that often fails for a while, and a side door that has no counter. */
static const ErrorRate RATE[RATES] = {
    {0.25, 0, 0.0001},    {0.04, 0.0004, 0.0005}, {0.08, 0.001, 0.001}, {0.15, 0.0025, 0.0025},
    {0.23, 0.006, 0.006}, {0.18, 0.016, 0.016},   {0.06, 0.04, 0.02},   {0.005, 0.004, 0.25},
    {0.005, 0.015, 0.25}, {0.005, 0.1, 0.02},     {0.001, 0.25, 0.02},  {0.0005, 0.6, 0.02}};

static const double BIAS_SPREAD = 0.6;       /* as a share of the error rate, which bounds it */
static const double WILD_RATE = 0.05;        /* errors beyond this mostly cancel, and add no bias */
static const double BAD_DAY_CHANCE = 0.05;   /* of a day whose errors have... */
static const double BAD_DAY_VARIANCE = 6;    /* ...this many times the variance */
static const double STAYERS_SPREAD = 0.4;    /* any number may have stayed: as many as it takes, give or take this */
static const double STAYERS_POWER = 1.5;     /* many seldom stay, or they would explain away a whole night shift */
static const double BRIEF_STAYS = 0.02;      /* if stays are brief: of quiet nights, divided by how many stay */

/* What the level is thought to be at first. */
static const double PASSERS_SPREAD = 1;      /* people beside those whom the traffic accounts for */
static const double STEADY_RESIDENTS = 12;   /* people who hardly ever leave... */
static const double LEVEL_SWINGS = 3;        /* ...and enough more that the swing never empties the place */
static const double NEWCOMERS_LEVEL = 0.12;  /* for each of a day's crossings; a slower rise is rather a bias */
static const double CLERKS_LEVEL = 1.5;      /* so many clerks... */
static const double CLERKS_SPREAD = 1;       /* ...give or take this */
static const double GUESTS_STAYING = 0.25;   /* the level of guests: so many stay behind for each who goes out... */
static const double GUESTS_SPREAD = 0.2;     /* ...give or take this */

/* A number of residents that wanders for weeks can explain away any drift, so the traffic has to support it. */
static const double WANDERING_MEMORY = 0.5;     /* a kind with more than this wanders */
static const double GUEST_HOUSE_CROSSINGS = 60; /* a day; with fewer it is a home, whose number does not wander */
static const double FEW_OUTGOERS = 6;           /* with more, a change in the residents would show in their outings */
static const double MOST_RISES = 3;             /* a level that nobody has seen is seldom more times the daily rise */
static const double RUSH_OF_SHIFTS = 0.12;      /* of a day's exits; more in one period is a shift that goes home */
static const double OUTGOERS_POWER = 4, RISES_POWER = 6, RUSH_POWER = 6; /* how sharp those three limits are */

/* How likely the traffic round a low is for each kind. Where people live, the low seldom falls in a lull. */
static const double BUSY_IF_NOBODY = 0.5;
static const double QUIET_IF_PASSERS = 0.6;
static const double LULL_IF_RESIDENTS = 0.9;
/* A burst on the first day looks just like a steady few. It can hide so many times the exits of the busiest period. */
static const double BURST_TIMES = 2;
static const double STEADY_IF_BURST = 0.03;

static const double MAY_HIDE = 0.1;          /* at this chance of residents, the range has room for them */
static const double BIAS_MEMORY = 0.995;     /* a day; light and furniture change */
static const double TRAFFIC_DAYS = 14;       /* over which a day's crossings are averaged */
static const double OUTGOERS_DAYS = 3;       /* fewer, as they must follow a hotel that fills up */
static const double WORST_EVIDENCE = -25;    /* nats behind the best, so that any filter can come back */
static const double EXACT = 1e-3;            /* the variance of what is known exactly */

typedef struct {
    double weight, mean[OCCUPANCY_TERMS], covariance[OCCUPANCY_TERMS][OCCUPANCY_TERMS];
} Gaussian;

/* One way in which the offset may have moved... */
typedef struct {
    double chance, mean, variance;
} Case;

/* ...and one in which the low may differ from it. */
typedef struct {
    double chance, mean, variance;
    double levels; /* how many times the level is inside too; with none, there is no swing either */
} People;

int drift_is_valid(const Drift *drift) {
    for (const Filter *filter = drift->filters; filter < drift->filters + OCCUPANCY_FILTERS; filter++)
        if (filter->place < 0 || filter->place >= KINDS || filter->counter < 0 || filter->counter >= RATES) return 0;
    return 1;
}

static int is_wild(ErrorRate rate) { return rate.variance > WILD_RATE || rate.jumps > WILD_RATE; }

static double bias_variance(ErrorRate rate) { return square(BIAS_SPREAD * fmin(rate.variance, WILD_RATE)); }

/* The chance that a normal value rounds to this far from its mean. */
static double rounded_chance(double distance, double variance) {
    double scale = 1 / sqrt(2 * variance);
    return (erfc((fabs(distance) - 0.5) * scale) - erfc((fabs(distance) + 0.5) * scale)) / 2;
}

/* Add a multiple of one term to another, or to itself. */
static void add_term(Gaussian *state, int to, int from, double factor) {
    state->mean[to] += factor * state->mean[from];
    for (int i = 0; i < OCCUPANCY_TERMS; i++) state->covariance[to][i] += factor * state->covariance[from][i];
    for (int i = 0; i < OCCUPANCY_TERMS; i++) state->covariance[i][to] += factor * state->covariance[i][from];
}

static void fade_term(Gaussian *state, int term, double memory, double usual_variance) {
    add_term(state, term, term, memory - 1);
    state->covariance[term][term] += (1 - square(memory)) * usual_variance;
}

/* The Kalman update. The mean of `error` is in crossings, each of which adds the bias. */
static Gaussian update(Gaussian state, Case error, People people, Observation observation) {
    add_term(&state, OFFSET, BIAS, error.mean);
    state.covariance[OFFSET][OFFSET] += error.variance + observation.outage_variance;
    double seen[OCCUPANCY_TERMS] = {[OFFSET] = 1, [LEVEL] = people.levels, [SWING] = people.levels > 0};
    double surprise = observation.sum - people.mean, variance = people.variance, shared[OCCUPANCY_TERMS] = {0};
    for (int i = 0; i < OCCUPANCY_TERMS; i++) {
        for (int j = 0; j < OCCUPANCY_TERMS; j++) shared[i] += state.covariance[i][j] * seen[j];
        surprise -= seen[i] * state.mean[i];
        variance += seen[i] * shared[i];
    }
    variance = fmax(variance, EXACT);
    for (int i = 0; i < OCCUPANCY_TERMS; i++) {
        state.mean[i] += shared[i] * surprise / variance;
        for (int j = 0; j < OCCUPANCY_TERMS; j++) state.covariance[i][j] -= shared[i] * shared[j] / variance;
    }
    state.weight = error.chance * people.chance * rounded_chance(surprise, variance);
    return state;
}

/* Widen `merged` to stand for `other` too. */
static void merge(Gaussian *merged, const Gaussian *other) {
    if (!(other->weight > 0)) return;
    merged->weight += other->weight;
    double share = other->weight / merged->weight, apart[OCCUPANCY_TERMS];
    for (int i = 0; i < OCCUPANCY_TERMS; i++) apart[i] = other->mean[i] - merged->mean[i];
    for (int i = 0; i < OCCUPANCY_TERMS; i++) {
        merged->mean[i] += share * apart[i];
        for (int j = 0; j < OCCUPANCY_TERMS; j++)
            merged->covariance[i][j] +=
                share * (other->covariance[i][j] - merged->covariance[i][j] + (1 - share) * apart[i] * apart[j]);
    }
}

static Gaussian unpack(const Filter *model) {
    Gaussian state = {0};
    for (int i = 0; i < OCCUPANCY_TERMS; i++) {
        state.mean[i] = model->mean[i];
        for (int j = 0; j < OCCUPANCY_TERMS; j++) state.covariance[i][j] = model->covariance[i][j];
    }
    return state;
}

static void pack(Filter *model, const Gaussian *state, double origin) {
    for (int i = 0; i < OCCUPANCY_TERMS; i++) {
        model->mean[i] = (float)(state->mean[i] - (i == OFFSET ? origin : 0));
        for (int j = 0; j < OCCUPANCY_TERMS; j++) model->covariance[i][j] = (float)state->covariance[i][j];
    }
}

/* Update a filter for each thing that may have happened, and merge the outcomes. The weight is then the evidence. */
static Gaussian update_for_cases(Gaussian before, Kind kind, ErrorRate rate, Observation observation, double daily) {
    /* Errors are whole people: on most days a small room has none at all. A side door is used on idle days too. */
    double expected = rate.variance * fmax(observation.crossings, rate.variance > WILD_RATE ? daily : 0);
    double any = -expm1(-expected);
    double crossings = any > 0 ? observation.crossings / any : 0, variance = any > 0 ? expected / any : 0;
    double excess = observation.sum - before.mean[OFFSET];
    /* The bias goes on through a burst, or a wrong one could pass off each calm day as a burst of no size. */
    double jump = excess - before.mean[BIAS] * observation.crossings;
    double jump_variance = square(jump) + square(jump - before.mean[LEVEL] - before.mean[SWING]) + 4;
    double calm = 1 - rate.jumps;
    Case errors[] = {{calm * (1 - any), 0, 0},
                     {calm * any * (1 - BAD_DAY_CHANCE), crossings, variance},
                     {calm * any * BAD_DAY_CHANCE, crossings, variance * BAD_DAY_VARIANCE},
                     {rate.jumps, observation.crossings, jump_variance}};

    People people[2] = {{1, 0, EXACT, !observation.is_exact}};
    if (!observation.is_exact && kind.who == PASSERS) {
        people[0] = (People){1 - BAD_DAY_CHANCE, observation.passers, observation.passers_variance, 1};
        people[1] = (People){BAD_DAY_CHANCE, observation.passers, square(1 + observation.passers), 1};
    } else if (!observation.is_exact && kind.who == NOBODY) {
        double stayers = fmax(round(excess), 1);
        double stays = observation.is_quiet && observation.are_stays_brief ? BRIEF_STAYS / stayers : kind.stays;
        people[0].chance = 1 - stays;
        people[1] = (People){stays / pow(stayers, STAYERS_POWER), stayers, square(STAYERS_SPREAD * stayers), 0};
    } else if (!observation.is_exact && kind.who == SHIFTS && observation.is_quiet) {
        people[0].chance = kind.stays;
        people[1] = (People){1 - kind.stays, 0, EXACT, 0};
    } else if (!observation.is_exact && kind.who == GUESTS) {
        people[0].levels = observation.outgoers + 1;
    }

    Gaussian after = {0};
    for (size_t error = 0; error < sizeof errors / sizeof *errors; error++)
        for (size_t who = 0; who < sizeof people / sizeof *people; who++)
            if (errors[error].chance * people[who].chance > 0) {
                Gaussian outcome = update(before, errors[error], people[who], observation);
                merge(&after, &outcome);
            }
    return after;
}

/* What speaks for a filter beside the low's value. */
static double plausibility(const Gaussian *after, Kind kind, Observation low) {
    if (kind.who == NOBODY) return low.is_quiet ? 1 : BUSY_IF_NOBODY;
    if (kind.who == PASSERS) return low.is_quiet ? QUIET_IF_PASSERS : 1;
    /* Only the first low can tell these from nobody, so no later one may favour either. */
    if (kind.who == STEADY || kind.who == CLERKS) return (low.is_quiet ? 1 : BUSY_IF_NOBODY) * (1 - KIND[0].stays);
    double inside = low.sum - after->mean[OFFSET], variance = fmax(after->covariance[OFFSET][OFFSET], EXACT);
    double is_not_negative = erfc(-(inside + 0.5) / sqrt(2 * variance)) / 2;
    return is_not_negative * (low.is_lull ? LULL_IF_RESIDENTS : 1);
}

/* How many residents to expect depends on the traffic, so this waits for the first low. */
static void guess_level(Gaussian *state, Kind kind, const Drift *drift) {
    double swing = sqrt(kind.turnover * drift->usual.crossings);
    if (kind.who == PASSERS) {
        state->covariance[LEVEL][LEVEL] = square(PASSERS_SPREAD) + square(swing) / 2;
        state->covariance[SWING][SWING] = square(swing);
    } else if (kind.who == STEADY || kind.who == RESIDENTS || kind.who == SHIFTS) {
        state->mean[LEVEL] = STEADY_RESIDENTS + LEVEL_SWINGS * swing;
        state->covariance[LEVEL][LEVEL] = square(STEADY_RESIDENTS + LEVEL_SWINGS * swing / 2 + drift->first_count);
        state->covariance[SWING][SWING] = square(swing);
    } else if (kind.who == NEWCOMERS) {
        state->mean[LEVEL] = LEVEL_SWINGS * swing + NEWCOMERS_LEVEL * drift->usual.crossings;
        state->covariance[LEVEL][LEVEL] = square(state->mean[LEVEL] / LEVEL_SWINGS);
        add_term(state, SWING, LEVEL, -1);
    } else if (kind.who == CLERKS) {
        state->mean[LEVEL] = CLERKS_LEVEL;
        state->covariance[LEVEL][LEVEL] = square(CLERKS_SPREAD);
        state->covariance[SWING][SWING] = square(swing);
    } else if (kind.who == GUESTS) {
        state->mean[LEVEL] = GUESTS_STAYING;
        state->covariance[LEVEL][LEVEL] = square(GUESTS_SPREAD);
        state->covariance[SWING][SWING] = square(swing);
    }
}

static void observe(Drift *drift, int index, Observation observation) {
    Kind kind = KIND[drift->filters[index].place];
    ErrorRate rate = RATE[drift->filters[index].counter];
    Filter *model = &drift->filters[index];
    Gaussian state = unpack(model);
    if (!observation.is_exact) {
        if (drift->lows == 1) guess_level(&state, kind, drift);
        int may_be_burst = drift->first_count == 0 && observation.sum < BURST_TIMES * observation.most_exits;
        if (drift->lows == 1 && kind.who == STEADY && may_be_burst) model->log_likelihood += (float)log(STEADY_IF_BURST);
        fade_term(&state, BIAS, BIAS_MEMORY, bias_variance(rate));
        fade_term(&state, SWING, kind.memory, kind.turnover * drift->usual.crossings);
    }
    state = update_for_cases(state, kind, rate, observation, observation.is_exact ? 0 : drift->usual.crossings);
    double evidence = state.weight * (observation.is_exact ? 1 : plausibility(&state, kind, observation));
    pack(model, &state, observation.sum);
    model->log_likelihood += (float)fmax(log(evidence), WORST_EVIDENCE);
}

/* From 0 to 1: how well a filter's kind of residents fits the way in which people come and go. */
static double support(const Drift *drift, Kind kind, const Filter *model) {
    double few_go_out = 1 / (1 + pow(drift->usual.outgoers / FEW_OUTGOERS, OUTGOERS_POWER));
    double rush_share = drift->usual.most_exits / (drift->usual.crossings / 2 + 1);
    double leave_singly = 1 / (1 + pow(rush_share / RUSH_OF_SHIFTS, RUSH_POWER));
    if (kind.who == GUESTS) return 1 - few_go_out;
    if (kind.who == SHIFTS) return 1 - leave_singly;
    if (kind.who == CLERKS) return square(drift->usual.all_hours); /* the only reason for so high a prior */
    if (kind.memory <= WANDERING_MEMORY) return 1;
    double is_busy = square(fmin(drift->usual.crossings / GUEST_HOUSE_CROSSINGS, 1));
    double rises = fmax(model->mean[LEVEL] - drift->first_count, 0) / (drift->usual.rise + 1);
    return few_go_out * is_busy * leave_singly / (1 + pow(rises / MOST_RISES, RISES_POWER));
}

/* The offset is that of the likelier side, with residents or without, since one between the two would suit neither. */
static void sum_up(Drift *drift) {
    float best = -INFINITY;
    for (int i = 0; i < OCCUPANCY_FILTERS; i++) best = fmaxf(best, drift->filters[i].log_likelihood);
    Gaussian with = {0}, without = {0};
    double error_rate = 0, jumps = 0, empties = 0, may_be_right = 0;
    for (int i = 0; i < OCCUPANCY_FILTERS; i++) {
        Kind kind = KIND[drift->filters[i].place];
        ErrorRate rate = RATE[drift->filters[i].counter];
        Filter *model = &drift->filters[i];
        model->log_likelihood = fmaxf(model->log_likelihood - best, (float)WORST_EVIDENCE);
        int has_residents = kind.who != NOBODY && kind.who != PASSERS;
        if (drift->has_erred ? has_residents && rate.variance == 0 : is_wild(rate)) continue;
        Gaussian state = unpack(model);
        state.weight = kind.prior * rate.prior * support(drift, kind, model) * exp((double)model->log_likelihood);
        merge(has_residents ? &with : &without, &state);
        error_rate += state.weight * rate.variance;
        jumps += state.weight * rate.jumps;
        if (kind.who == NOBODY) empties += state.weight;
        if (kind.who != NOBODY && rate.variance == 0 && !drift->has_erred) may_be_right += state.weight;
    }
    drift->verdict.has_residents = with.weight > without.weight;
    const Gaussian *likelier = drift->verdict.has_residents ? &with : &without;
    drift->verdict.offset = drift->origin + likelier->mean[OFFSET];
    drift->verdict.offset_variance = fmax(likelier->covariance[OFFSET][OFFSET], 0);
    drift->verdict.bias = likelier->mean[BIAS];
    drift->verdict.bias_variance = fmax(likelier->covariance[BIAS][BIAS], 0);
    double weight = with.weight + without.weight;
    /* Only those who were in on the first day count, or the ghosts of any burst would widen the range for weeks. */
    double hidden = fmin(likelier->mean[OFFSET] - with.mean[OFFSET], fmax(drift->first_low, CLERKS_LEVEL));
    drift->verdict.hidden_people = with.weight > MAY_HIDE * weight ? fmax(hidden, 0) : 0;
    drift->verdict.error_rate = error_rate / weight;
    drift->verdict.burst_chance = jumps / weight;
    drift->verdict.empties_chance = empties / weight;
    drift->verdict.faultless_chance = may_be_right / weight;
}

/* With so many inside, and the sum at that number too. */
void drift_start(Drift *drift, double count) {
    *drift = (Drift){.first_count = count};
    Filter *filter = drift->filters;
    for (int place = 0; place < KINDS; place++)
        for (int counter = 0; counter < (place < KINDS_WITHOUT_RESIDENTS ? RATES : COUNTER_RATES); counter++) {
            *filter = (Filter){.place = place, .counter = counter};
            filter++->covariance[BIAS][BIAS] = (float)bias_variance(RATE[counter]);
        }
    sum_up(drift);
}

void drift_observe(Drift *drift, Observation observation) {
    if (observation.is_exact) {
        drift->known_offset = observation.sum;
        drift->has_erred = 0;
    } else {
        drift->has_erred |= observation.sum < drift->known_offset;
        drift->lows++;
        if (drift->lows == 1) drift->first_low = observation.sum;
        double days = fmin(drift->lows, TRAFFIC_DAYS);
        drift->usual.crossings += (observation.crossings - drift->usual.crossings) / days;
        drift->usual.rise += (observation.rise - drift->usual.rise) / days;
        drift->usual.all_hours += (observation.is_all_hours - drift->usual.all_hours) / days;
        drift->usual.most_exits += (observation.most_exits - drift->usual.most_exits) / days;
        drift->usual.outgoers += (observation.outgoers - drift->usual.outgoers) / fmin(drift->lows, OUTGOERS_DAYS);
        observation.outgoers = drift->usual.outgoers; /* one day's would share the noise of its low */
    }
    observation.sum -= drift->origin;
    for (int i = 0; i < OCCUPANCY_FILTERS; i++) observe(drift, i, observation);
    drift->origin += observation.sum;
    sum_up(drift);
}
