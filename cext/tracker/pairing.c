/* Which top belongs to which track. A pairing's cost is a negative log-likelihood. Its distance follows a
 * Student-t distribution, whose heavy tails forgive a top that jumps from a head to the shoulders. */
#include "tracker.h"

#define DEGREES_OF_FREEDOM 8.0
#define USUAL_VARIANCE 0.01 /* a track that is less sure of its place pays for that */
#define NEW_TRACK_COST 5.0  /* what a pairing must beat */
#define PERSON_GAIN 1.0     /* a person has first call on a top */
#define KIND_COST 1.25      /* for each unit between the top's verdict and the track's belief */

/* The cost of a change in height, for each metre and at most. A head keeps its height; other tops do not. */
#define HEAD_RISE_COST 12.0
#define MOST_HEAD_RISE_COST 3.0
#define RISE_COST 2.0
#define MOST_RISE_COST 1.5

/* A top is sought within so many deviations and a margin, and no farther than a sprinter could have got. */
#define DEVIATIONS 3.0
#define MARGIN_M 0.25
#define FASTEST_M_S 4.5
#define LONGEST_REACH_M 1.6
#define DOUBTFUL_BODY 0.3 /* a person follows a top with a worse verdict... */
#define DOUBTFUL_REACH_M 0.35 /* ...only this near where they were expected */

static double cost_of(const Track *it, const DsTop *top, double squared_m2, double variance) {
    double rise_m = fabsf(top->z - it->top.z);
    bool both_heads = is_head(top) && is_head(&it->top) && !top->cut && !it->top.cut;
    double cost = (DEGREES_OF_FREEDOM / 2 + 1) * log1p(squared_m2 / (DEGREES_OF_FREEDOM * variance));
    cost += 0.5 * log(variance / USUAL_VARIANCE) + KIND_COST * fabs(top->body - it->belief);
    cost +=
        both_heads ? least(rise_m * HEAD_RISE_COST, MOST_HEAD_RISE_COST) : least(rise_m * RISE_COST, MOST_RISE_COST);
    return it->looks_human ? cost - PERSON_GAIN : cost;
}

static int by_x(const void *one, const void *other) {
    const DsTop *a = *(const DsTop *const *)one, *b = *(const DsTop *const *)other;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a > b) - (a < b);
}

/* Where the tops from `x` on start in `tops_by_x`. */
static int first_from(const DsTracker *tracker, double x) {
    int low = 0, high = tracker->tops_by_x.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (tracker->tops_by_x.items[middle]->x < x)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Those of one track that are likelier than a new track. */
static void list_pairings(DsTracker *tracker, int track, const DsTop *tops) {
    const Track *it = tracker->tracks.items[track];
    Prediction expected = predict(it, tracker->t);
    double reach_m = MARGIN_M + least(DEVIATIONS * sqrt(expected.variance), FASTEST_M_S * (tracker->t - it->seen_t));
    reach_m = least(reach_m, LONGEST_REACH_M);
    for (int i = first_from(tracker, expected.place.x - reach_m); i < tracker->tops_by_x.count; i++) {
        const DsTop *top = tracker->tops_by_x.items[i];
        if (top->x > expected.place.x + reach_m) break;
        double apart_m = distance(place_of(top), expected.place);
        if (apart_m > reach_m) continue;
        if (it->looks_human && top->body < DOUBTFUL_BODY && apart_m > DOUBTFUL_REACH_M) continue;
        double gain = NEW_TRACK_COST - cost_of(it, top, apart_m * apart_m, expected.variance + variance_of(top));
        if (gain > 0) APPENDED(tracker->pairings) = (DsPairing){track, (int)(top - tops), gain};
    }
}

/* Gives each top to a track, old or new, and lists those in `followers`. */
void pair_tops(DsTracker *tracker, const DsTop *tops, int count) {
    tracker->tops_by_x.count = tracker->followers.count = tracker->pairings.count = 0;
    if (!count) return;
    for (int i = 0; i < count; i++) {
        APPENDED(tracker->tops_by_x) = tops + i;
        APPENDED(tracker->followers) = NULL;
    }
    qsort(tracker->tops_by_x.items, count, sizeof(DsTop *), by_x);
    for (int track = 0; track < tracker->tracks.count; track++) list_pairings(tracker, track, tops);
    tracker->pairings.count = ds_assign(tracker->pairings.items, tracker->pairings.count);
    Track **followers = tracker->followers.items;
    FOR_EACH(pairing, tracker->pairings) followers[pairing->top] = tracker->tracks.items[pairing->track];
    for (int i = 0; i < count; i++) {
        if (followers[i])
            see(followers[i], tops + i, tracker->t, tracker->interval_s);
        else
            APPENDED(tracker->tracks) = followers[i] = start_track(tops + i, tracker->t, tracker->interval_s);
    }
}
