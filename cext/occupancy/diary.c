/* Once a day, find the low, learn the errors from it, and then learn the habits from the counts that hindsight gives.
   A day ends when the place is at its fullest, so that it holds one whole lull. */
#include <math.h>
#include <string.h>

#include "occupancy.h"

enum {
    FIRST_PERIODS = 12 * PERIODS_AN_HOUR, /* hold no low, as the sum starts at 0 whether or not the place is empty */
    SHORTEST_DAY = 14 * PERIODS_AN_HOUR,
    FIRST_DAY = 24 * PERIODS_AN_HOUR,
    LONGEST_DAY = 35 * PERIODS_AN_HOUR,
    NEAR_PERIODS = PERIODS_AN_HOUR,     /* to each side of a low, to tell whether it is quiet... */
    LULL_PERIODS = 2 * PERIODS_AN_HOUR /* ...and to measure the traffic */
};
_Static_assert(2 * LONGEST_DAY + 1 < OCCUPANCY_DIARY_PERIODS, "the diary holds the rest of one day and the whole of the next");

static const double QUIET_WEIGHT = 0.5;  /* the less the sum is trusted, the more a low is sought where it is quiet */
static const double QUIET_SHARE = 0.002; /* of all crossings, and one more, may be near a quiet low */
static const double LULL_SHARE = 0.25;   /* of the rest of the day's rate of traffic, at most */
static const double PASSERS_NOISE = 0.1; /* the variance that each passer adds, by the luck of their own stay... */
static const double STAY_SPREAD = 0.25;  /* ...and how far the mean stay in a lull may be from the day's */
static const double STAY_MEMORY = 0.9;   /* a day */
static const double MOST_SIGMAS = 5;     /* after a greater jump in the offset, hindsight cannot tell the counts */

int diary_is_valid(const Diary *diary) {
    for (int at = 0; at < OCCUPANCY_DIARY_PERIODS; at++)
        if (diary->periods[at].half_hour >= OCCUPANCY_HALF_HOURS) return 0;
    return diary->search_from >= 0 && diary->search_from <= LONGEST_DAY && diary->length >= diary->search_from &&
           diary->length < OCCUPANCY_DIARY_PERIODS - 1;
}

/* To the period in progress. */
void diary_add(Diary *diary, const occupancy_period *period) {
    Period *last = &diary->periods[diary->length];
    *last = (Period){last->went_in + (float)period->went_in, last->went_out + (float)period->went_out,
                     (uint16_t)period->half_hour, (uint8_t)period->is_closed, (uint8_t)period->is_untimed};
    diary->crossings += period->went_in + period->went_out;
}

/* After so many periods. */
double diary_net(const Diary *diary, int length) {
    double sum = diary->first_net;
    for (int at = 0; at < length; at++) sum += (double)diary->periods[at].went_in - diary->periods[at].went_out;
    return sum;
}

static double crossings(const Diary *diary, int from, int to) {
    double total = 0;
    for (int at = from < 0 ? 0 : from; at < to && at < diary->length; at++)
        total += (double)diary->periods[at].went_in + diary->periods[at].went_out;
    return total;
}

static double true_change(Period period, const Drift *drift) {
    return period.went_in - period.went_out - drift->verdict.bias * (period.went_in + period.went_out);
}

static int first_searched(const Diary *diary, const Drift *drift) {
    return drift->lows ? diary->search_from : FIRST_PERIODS;
}

int diary_is_day_over(const Diary *diary, const Drift *drift) {
    int length = diary->length - first_searched(diary, drift);
    if (!drift->lows) return length >= FIRST_DAY;
    int half_hour = diary->periods[diary->length - 1].half_hour % HALF_HOURS_A_DAY;
    return length >= (half_hour == diary->fullest_half_hour ? SHORTEST_DAY : LONGEST_DAY);
}

/* Returns the number of periods up to it. */
static int find_low(const Diary *diary, const Drift *drift) {
    double spread = sqrt(drift->verdict.error_rate * diary->crossings) + 0.01; /* never 0, so that quiet breaks a tie */
    double sum = 0, lowest = INFINITY;
    int low = diary->length;
    for (int length = first_searched(diary, drift) + 1; length <= diary->length; length++) {
        sum += true_change(diary->periods[length - 1], drift);
        double near = crossings(diary, length - NEAR_PERIODS, length + NEAR_PERIODS);
        double score = sum + QUIET_WEIGHT * spread * log1p(near);
        if (score <= lowest) {
            lowest = score;
            low = length;
        }
    }
    return low;
}

/* Little's law: those inside are the rate of traffic times the mean stay. The stay shows in how much fuller the rest
   of the day was than the hours round the low, for its greater traffic. */
static void count_passers(Diary *diary, const Drift *drift, int low, Observation *observation) {
    struct {
        double periods, sum, rate;
    } lull = {0}, rest = {0}, *part;
    double sum = 0, low_sum = 0;
    for (int at = first_searched(diary, drift); at < diary->length; at++) {
        double change = true_change(diary->periods[at], drift);
        part = at >= low - LULL_PERIODS && at < low + LULL_PERIODS ? &lull : &rest;
        part->periods++;
        part->sum += (sum + change / 2 - part->sum) / part->periods;
        part->rate += (crossings(diary, at, at + 1) - part->rate) / part->periods;
        sum += change;
        if (at == low - 1) low_sum = sum;
    }
    diary->more_inside = STAY_MEMORY * diary->more_inside + fmax(rest.sum - lull.sum, 0);
    diary->more_traffic = STAY_MEMORY * diary->more_traffic + fmax(rest.rate - lull.rate, LULL_SHARE * lull.rate);
    double passers = lull.rate > 0 ? lull.rate * diary->more_inside / diary->more_traffic : 0;
    observation->is_lull = lull.rate <= LULL_SHARE * rest.rate;
    observation->passers = fmax(passers + low_sum - lull.sum, 0);
    observation->passers_variance = PASSERS_NOISE * (passers + 1) + square(STAY_SPREAD * passers);
}

/* Those who are in when all is quiet, but not at the low, live here and go out. */
static void measure_rise(const Diary *diary, const Drift *drift, int low, Observation *observation) {
    double sum = 0, low_sum = 0, highest_sum = -INFINITY, quiet_sum = 0, fewest = INFINITY;
    for (int at = first_searched(diary, drift); at < diary->length; at++) {
        sum += true_change(diary->periods[at], drift);
        if (at == low - 1) low_sum = sum;
        highest_sum = fmax(highest_sum, sum);
        double near = crossings(diary, at - LULL_PERIODS, at + LULL_PERIODS);
        if (near < fewest) {
            fewest = near;
            quiet_sum = sum;
        }
    }
    observation->is_all_hours = fewest > 0;
    observation->rise = fmax(highest_sum - low_sum, 0);
    observation->outgoers = fmax(quiet_sum - low_sum, 0);
}

/* The offset has gone from `before` to the drift's own in these periods, presumably in step with the crossings. */
static void learn_habits(const Diary *diary, const Drift *drift, Habits *habits, int length, double before) {
    double sum = diary->first_net, all = fmax(crossings(diary, 0, length), 1), share = 0;
    for (int at = 0; at < length; at++) {
        Period period = diary->periods[at];
        double offset = before + (drift->verdict.offset - before) * share;
        /* In doubt a small room was empty, or a ghost would be learnt as someone who likes to stay. */
        if (drift->verdict.empties_chance > 0.5) offset = ceil(round(before) + (round(drift->verdict.offset) - round(before)) * share);
        double present = fmax(fmax(sum - offset, 0) + period.went_in / 2, period.went_out / 2);
        if (!period.is_untimed) habits_add(habits, period.half_hour, period.went_in, period.went_out, present);
        sum += period.went_in - period.went_out;
        share = fmin(share + (period.went_in + period.went_out) / all, 1);
    }
}

/* Learn from the first so many periods, and drop them. */
static void close_periods(Diary *diary, Drift *drift, Habits *habits, int length, Observation observation) {
    observation.crossings = crossings(diary, 0, length);
    observation.outage_variance = diary->outage_variance;
    double before = drift->verdict.offset;
    drift_observe(drift, observation);
    double jump = drift->verdict.offset - before - drift->verdict.bias * observation.crossings;
    if (fabs(jump) <= MOST_SIGMAS * sqrt(1 + drift->verdict.error_rate * observation.crossings))
        learn_habits(diary, drift, habits, length, before);

    diary->fullest_half_hour = habits_fullest_half_hour(habits);
    diary->first_net = diary_net(diary, length);
    diary->length -= length;
    memmove(diary->periods, diary->periods + length, diary->length * sizeof(Period));
    memset(diary->periods + diary->length, 0, (OCCUPANCY_DIARY_PERIODS - diary->length) * sizeof(Period));
    diary->search_from = diary->length;
    diary->crossings = crossings(diary, 0, diary->length);
    diary->outage_variance = 0;
}

void diary_close_day(Diary *diary, Drift *drift, Habits *habits) {
    int low = find_low(diary, drift);
    double near = crossings(diary, low - NEAR_PERIODS, low + NEAR_PERIODS);
    Observation observation = {
        .sum = diary_net(diary, low),
        .is_quiet = near <= 1 + QUIET_SHARE * diary->crossings || diary->periods[low - 1].is_closed,
        .are_stays_brief = habits_are_stays_brief(habits)};
    for (int at = 0; at < low; at++) /* fmax here crashes GCC 12 for aarch64 */
        if (diary->periods[at].went_out > observation.most_exits) observation.most_exits = diary->periods[at].went_out;
    count_passers(diary, drift, low, &observation);
    measure_rise(diary, drift, low, &observation);
    habits_fade(habits);
    diary->days += crossings(diary, 0, low) > 0; /* a day with none, as in an outage, has taught nothing */
    close_periods(diary, drift, habits, low, observation);
}

void diary_close_at_count(Diary *diary, Drift *drift, Habits *habits, double count) {
    if (diary->length >= SHORTEST_DAY) diary->days++;
    diary->periods[diary->length++].is_untimed = 1; /* as it is only part of a period */
    Observation observation = {.sum = diary_net(diary, diary->length) - count, .is_exact = 1};
    close_periods(diary, drift, habits, diary->length, observation);
}
