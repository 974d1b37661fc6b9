/* Rates for each half hour of the week. Where little has been seen, they lean on that time of the other days. */
#include <math.h>

#include "occupancy.h"

static const double MEMORY = 0.97;           /* a day */
static const double CROWD = 10;              /* a period with more inside counts no more, or one party would rule */
static const double STRAY_LEAVING = 0.2;     /* a period: someone who is in when nobody ever is will soon leave... */
static const double CLOSED_LEAVING = 0.5;    /* ...and sooner if it is closed */
static const double UNKNOWN_LEAVING = 0.01;  /* over the whole week, until something is known */
static const double GUESS_PRESENT = 2;       /* the weight of those guesses, in periods of one person */
static const double OTHER_DAYS_PRESENT = 20; /* the weight of the other days, likewise */
static const double BRIEF_HOURS = 5;        /* a mean stay beyond this is that of people who live there */
static const double UNKNOWN_ARRIVING = 0.5;  /* a period */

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
    for (int at = 0; at < OCCUPANCY_HALF_HOURS; at++) add(&habits->week[at], habits->week[at], MEMORY - 1);
    add(&habits->overall, habits->overall, MEMORY - 1);
}

static double leaving(Tally tally, double guess, double guess_present) {
    return (tally.went_out + guess_present * guess) / (tally.present + guess_present);
}

int habits_are_stays_brief(const Habits *habits) {
    return leaving(habits->overall, UNKNOWN_LEAVING, GUESS_PRESENT) > 1 / (BRIEF_HOURS * PERIODS_AN_HOUR);
}

/* Exits in a period, for each person present. */
double habits_leaving(const Habits *habits, int half_hour, int is_closed) {
    double stray = is_closed ? CLOSED_LEAVING : STRAY_LEAVING;
    stray = fmax(stray, leaving(habits->overall, UNKNOWN_LEAVING, GUESS_PRESENT));
    double daily = leaving(on_all_days(habits, half_hour), stray, GUESS_PRESENT);
    return leaving(habits->week[half_hour], is_closed ? fmax(daily, stray) : daily, OTHER_DAYS_PRESENT);
}

/* Entries in a period. */
double habits_arriving(const Habits *habits, int half_hour) {
    Tally daily = on_all_days(habits, half_hour), today = habits->week[half_hour];
    return (today.went_in + (daily.went_in + UNKNOWN_ARRIVING) / (daily.periods + 1)) / (today.periods + 1);
}

/* Of the day. */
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
