/* Rates for each half hour of the week. Where little has been seen, they lean on that time of the other days. */
#include <math.h>

#include "occupancy.h"

static const double KEPT_A_DAY = 0.97;      /* less would follow a new timetable sooner, and know it less well */
static const double CROWD = 4;              /* a period with more inside weighs little more, or one party would rule */
static const double STRAY_LEAVING = 0.2;    /* exits a period, for someone who is in when nobody ever has been */
static const double CLOSED_LEAVING = 0.5;   /* the same, outside the opening hours */
static const double UNKNOWN_LEAVING = 0.01; /* the same over the whole week, until something is known */
static const double UNKNOWN_ARRIVING = 0.5; /* entries a period, until something is known */
/* The weights of those guesses and of the same half hour on other days, in periods of one person. */
static const double GUESS_WEIGHT = 2;
static const double OTHER_DAYS_WEIGHT = 20;

static void add(Tally *to, Tally tally, double weight) {
    to->periods += (float)(weight * tally.periods);
    to->went_in += (float)(weight * tally.went_in);
    to->went_out += (float)(weight * tally.went_out);
    to->present += (float)(weight * tally.present);
}

static Tally on_all_days(const Habits *habits, int half_hour) {
    Tally total = {0};
    for (int at = half_hour % HALF_HOURS_A_DAY; at < OCCUPANCY_HALF_HOURS; at += HALF_HOURS_A_DAY)
        add(&total, habits->week[at], 1);
    return total;
}

void habits_add(Habits *habits, int half_hour, double went_in, double went_out, double present) {
    double weight = 1 / (1 + present / CROWD);
    Tally tally = {1, (float)went_in, (float)(weight * went_out), (float)(weight * present)};
    add(&habits->week[half_hour], tally, 1);
    add(&habits->overall, tally, 1);
}

void habits_fade(Habits *habits) {
    for (int at = 0; at < OCCUPANCY_HALF_HOURS; at++) add(&habits->week[at], habits->week[at], KEPT_A_DAY - 1);
    add(&habits->overall, habits->overall, KEPT_A_DAY - 1);
}

static double leaving(Tally tally, double guess, double guess_weight) {
    return (tally.went_out + guess_weight * guess) / (tally.present + guess_weight);
}

double habits_mean_stay_h(const Habits *habits) {
    return 1 / (PERIODS_AN_HOUR * leaving(habits->overall, UNKNOWN_LEAVING, GUESS_WEIGHT));
}

/* Exits in a period, for each person present. */
double habits_leaving(const Habits *habits, int half_hour, int is_closed) {
    double stray = is_closed ? CLOSED_LEAVING : STRAY_LEAVING;
    stray = fmax(stray, leaving(habits->overall, UNKNOWN_LEAVING, GUESS_WEIGHT));
    double daily = leaving(on_all_days(habits, half_hour), stray, GUESS_WEIGHT);
    return leaving(habits->week[half_hour], is_closed ? fmax(daily, stray) : daily, OTHER_DAYS_WEIGHT);
}

/* Entries in a period. */
double habits_arriving(const Habits *habits, int half_hour) {
    Tally daily = on_all_days(habits, half_hour), today = habits->week[half_hour];
    return (today.went_in + (daily.went_in + UNKNOWN_ARRIVING) / (daily.periods + 1)) / (today.periods + 1);
}

/* Counted from midnight. */
int habits_fullest_half_hour(const Habits *habits) {
    int fullest = 0;
    double most = 0;
    for (int half_hour = 0; half_hour < HALF_HOURS_A_DAY; half_hour++) {
        Tally tally = on_all_days(habits, half_hour);
        double present = tally.present / (tally.periods + 1);
        if (present > most) {
            most = present;
            fullest = half_hour;
        }
    }
    return fullest;
}
