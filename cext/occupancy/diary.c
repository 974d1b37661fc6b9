/* Once a day, find the low, learn the errors from it, and then learn the habits from the counts that hindsight gives.
   A day ends when the place is at its fullest, so that it holds one whole lull. */
#include <math.h>
#include <string.h>

#include "occupancy.h"

enum {
    /* The first hours hold no low, as the net count starts at 0 whether or not the place is empty. */
    FIRST_PERIODS = 12 * PERIODS_AN_HOUR,
    SHORTEST_DAY = 14 * PERIODS_AN_HOUR,
    FIRST_DAY = 24 * PERIODS_AN_HOUR,
    LONGEST_DAY = 35 * PERIODS_AN_HOUR,
    NEAR_PERIODS = PERIODS_AN_HOUR,    /* on each side of a low, to tell whether it is quiet */
    LULL_PERIODS = 2 * PERIODS_AN_HOUR /* on each side of a low, to measure the traffic */
};
_Static_assert(2 * LONGEST_DAY + 1 < OCCUPANCY_DIARY_PERIODS, "the diary holds two days");

static const double QUIET_WEIGHT = 0.5;   /* more seeks the low where it is quiet, less where the net count is least */
static const double LEAST_SPREAD = 0.01;  /* people; above 0, so that of equal lows the quietest is taken */
static const double QUIET_SHARE = 0.006;  /* of a day's crossings, and one more, may be near a quiet low */
static const double LULL_SHARE = 0.25;    /* a lull has at most this share of the rest of the day's traffic */
static const double BRIEF_STAY_H = 5;     /* a longer mean stay is that of people who live there */
static const double VISITOR_NOISE = 0.1;  /* the variance that each visitor adds, by the luck of their own stay */
static const double STAY_SPREAD = 0.25;   /* the share by which the mean stay in a lull may differ from the day's */
static const double STAY_KEPT_A_DAY = 0.9; /* of the sums from which that mean stay is found */
static const double MOST_SIGMAS = 5;      /* after a greater jump in the offset, hindsight cannot tell the counts */

int diary_is_valid(const Diary *diary) {
    for (int at = 0; at < OCCUPANCY_DIARY_PERIODS; at++)
        if (diary->periods[at].half_hour >= OCCUPANCY_HALF_HOURS) return 0;
    return diary->search_from >= 0 && diary->search_from <= LONGEST_DAY && diary->length >= diary->search_from &&
           diary->length < OCCUPANCY_DIARY_PERIODS - 1;
}

/* Add to the period in progress. */
void diary_add(Diary *diary, const occupancy_period *period) {
    Period *last = &diary->periods[diary->length];
    *last = (Period){last->went_in + (float)period->went_in, last->went_out + (float)period->went_out,
                     (uint16_t)period->half_hour, (uint8_t)period->is_closed, (uint8_t)period->is_untimed};
    diary->crossings += period->went_in + period->went_out;
}

/* The net count after so many periods. */
double diary_net(const Diary *diary, int length) {
    double net = diary->first_net;
    for (int at = 0; at < length; at++) net += (double)diary->periods[at].went_in - diary->periods[at].went_out;
    return net;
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

/* The number of periods up to the low. The noisier the net count is, the more a quiet time is preferred. */
static int find_low(const Diary *diary, const Drift *drift) {
    double spread = sqrt(drift->verdict.error_rate * diary->crossings) + LEAST_SPREAD;
    double net = 0, lowest = INFINITY;
    int low = diary->length;
    for (int length = first_searched(diary, drift) + 1; length <= diary->length; length++) {
        net += true_change(diary->periods[length - 1], drift);
        double near = crossings(diary, length - NEAR_PERIODS, length + NEAR_PERIODS);
        double score = net + QUIET_WEIGHT * spread * log1p(near);
        if (score <= lowest) {
            lowest = score;
            low = length;
        }
    }
    return low;
}

/* Little's law: those inside are the rate of traffic times the mean stay. The stay shows in how much fuller the rest
   of the day was than the hours round the low, for its greater traffic. */
static void count_visitors(Diary *diary, const Drift *drift, int low, Observation *observation) {
    struct {
        double periods, net, rate;
    } lull = {0}, rest = {0}, *part;
    double net = 0, low_net = 0;
    for (int at = first_searched(diary, drift); at < diary->length; at++) {
        double change = true_change(diary->periods[at], drift);
        part = at >= low - LULL_PERIODS && at < low + LULL_PERIODS ? &lull : &rest;
        part->periods++;
        part->net += (net + change / 2 - part->net) / part->periods;
        part->rate += (crossings(diary, at, at + 1) - part->rate) / part->periods;
        net += change;
        if (at == low - 1) low_net = net;
    }
    diary->more_inside = STAY_KEPT_A_DAY * diary->more_inside + fmax(rest.net - lull.net, 0);
    diary->more_traffic = STAY_KEPT_A_DAY * diary->more_traffic + fmax(rest.rate - lull.rate, LULL_SHARE * lull.rate);
    double visitors = lull.rate > 0 ? lull.rate * diary->more_inside / diary->more_traffic : 0;
    observation->is_lull = lull.rate <= LULL_SHARE * rest.rate;
    observation->visitors = fmax(visitors + low_net - lull.net, 0);
    observation->visitors_variance = VISITOR_NOISE * (visitors + 1) + square(STAY_SPREAD * visitors);
}

/* Compare the low with the day's fullest and its quietest moments. */
static void measure_rise(const Diary *diary, const Drift *drift, int low, Observation *observation) {
    double net = 0, low_net = 0, highest_net = -INFINITY, quiet_net = 0, fewest = INFINITY;
    for (int at = first_searched(diary, drift); at < diary->length; at++) {
        net += true_change(diary->periods[at], drift);
        if (at == low - 1) low_net = net;
        highest_net = fmax(highest_net, net);
        double near = crossings(diary, at - LULL_PERIODS, at + LULL_PERIODS);
        if (near < fewest) {
            fewest = near;
            quiet_net = net;
        }
    }
    observation->traffic.all_hours = fewest > 0;
    observation->traffic.rise = fmax(highest_net - low_net, 0);
    observation->traffic.outgoers = fmax(quiet_net - low_net, 0);
}

/* The offset has moved from `before` to the verdict's in these periods, presumably in step with the crossings. */
static void learn_habits(const Diary *diary, const Drift *drift, Habits *habits, int length, double before) {
    double net = diary->first_net, all = fmax(crossings(diary, 0, length), 1), share = 0;
    for (int at = 0; at < length; at++) {
        Period period = diary->periods[at];
        double offset = before + (drift->verdict.offset - before) * share;
        /* Round towards empty in a place that empties, or a missed exit would be learnt as a habit of staying. */
        if (drift->verdict.empties_chance > 0.5)
            offset = ceil(round(before) + (round(drift->verdict.offset) - round(before)) * share);
        double present = fmax(fmax(net - offset, 0) + period.went_in / 2, period.went_out / 2);
        if (!period.is_untimed) habits_add(habits, period.half_hour, period.went_in, period.went_out, present);
        net += period.went_in - period.went_out;
        share = fmin(share + (period.went_in + period.went_out) / all, 1);
    }
}

/* Learn from the first so many periods, and drop them. */
static void close_periods(Diary *diary, Drift *drift, Habits *habits, int length, Observation observation) {
    observation.traffic.crossings = crossings(diary, 0, length);
    observation.outage_variance = diary->outage_variance;
    double before = drift->verdict.offset;
    drift_observe(drift, observation);
    double jump = drift->verdict.offset - before - drift->verdict.bias * observation.traffic.crossings;
    if (fabs(jump) <= MOST_SIGMAS * sqrt(1 + drift->verdict.error_rate * observation.traffic.crossings))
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
        .net = diary_net(diary, low),
        .is_quiet = near <= 1 + QUIET_SHARE * diary->crossings || diary->periods[low - 1].is_closed,
        .are_stays_brief = habits_mean_stay_h(habits) < BRIEF_STAY_H};
    double *most_exits = &observation.traffic.most_exits;
    for (int at = 0; at < low; at++) /* fmax here crashes GCC 12 for aarch64 */
        if (diary->periods[at].went_out > *most_exits) *most_exits = diary->periods[at].went_out;
    count_visitors(diary, drift, low, &observation);
    measure_rise(diary, drift, low, &observation);
    habits_fade(habits);
    diary->days += crossings(diary, 0, low) > 0; /* a day with none, as in an outage, has taught nothing */
    close_periods(diary, drift, habits, low, observation);
}

void diary_close_at_count(Diary *diary, Drift *drift, Habits *habits, double count) {
    if (diary->length >= SHORTEST_DAY) diary->days++;
    diary->periods[diary->length++].is_untimed = 1; /* as it is only part of a period, no habit is learnt from it */
    Observation observation = {.net = diary_net(diary, diary->length) - count, .is_exact = 1};
    close_periods(diary, drift, habits, diary->length, observation);
}
