/* The arithmetic that the tracker does for every track in every frame. The caller owns all memory. */
#pragma once
#include "../detector/api.h"

/* What is known of one moving top. track.py reads the fields down to `looks_human`. */
typedef struct {
    double x, y, vx, vy;
    double belief, lately; /* -1 for a thing to 1 for a person, over seconds and just now */
    double height_m;
    bool looks_human;

    bool is_proved; /* to be a person, so that bad verdicts are forgiven for longer */
    double seen_t;
    DsTop top;
    int streak;        /* of frames in which it was seen; the caller ends it */
    double pp, pv, vv; /* the covariance of position and velocity, which both axes share */
    double evidence_s, observed_s, height_weight;
} DsEstimate;

typedef struct {
    int track, top;
    double gain;
} DsPairing;

void ds_start_estimate(DsEstimate *estimate, const DsTop *top, double t, double interval_s);

/* Takes in the top that it was paired with, `interval_s` after the frame before. */
void ds_update_estimate(DsEstimate *estimate, const DsTop *top, double t, double interval_s);

/* Lists up to `most` pairings that are likelier than a new track, and returns how many. */
int ds_list_pairings(DsEstimate *const *estimates, int count, const DsTop *tops, int top_count, double t,
                     DsPairing *pairings, int most);

/* From pairings that are listed track by track, gives the one-to-one choice with the most gain in all. Returns how
 * many were chosen, or -1 if memory is short. */
int ds_assign(const DsPairing *pairings, int count, DsPairing *chosen);
