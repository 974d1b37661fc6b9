/* Where a top is going, whether it is a person's, and how tall they are. */
#include "tracker.h"

#define FIRST_SPEED_SD_M_S 1.5

/* The verdicts on its tops are averaged over these times: as a person, as a thing, and just now. */
#define MEMORY_S 3.0
#define THING_MEMORY_S 1.5
#define LATELY_S 0.2
#define STILL_M_S 0.32
#define STILL_LOOK 0.25 /* another look at someone who stands still is mostly the same look again */

/* To look like a person. A blip is never there for so many frames running, or one fewer if frames are slow. */
#define LEAST_EVIDENCE_S 0.05
#define LEAST_BELIEF 0.1
#define LEAST_STREAK 3
#define SLOW_FRAMES_S 0.15

/* Someone who has once shown a whole head and been believed in so strongly stays a person under a load, until
 * their belief is this low. */
#define PROVED_BELIEF 0.7
#define DISPROVED_BELIEF (-0.6)
#define TELLING_S 0.25 /* a belief says little before so long */

#define NO_HEAD_SCORE 0.1 /* a top that scores less is a pair of shoulders */
#define HEAD_ABOVE_SHOULDERS_M 0.25
#define HEADLESS_WEIGHT 0.05 /* of its height, where a head's is its score */
#define MEASURED_WEIGHT 0.5  /* until then, the highest that it was seen at is the best guess */

_Static_assert(offsetof(DsEstimate, looks_human) == 7 * sizeof(double), "track.py reads it as 7d?");

/* Returns the share of the past that is kept. */
static double weigh_verdict(DsEstimate *it, double interval_s) {
    bool stands = it->looks_human && it->vx * it->vx + it->vy * it->vy < STILL_M_S * STILL_M_S;
    double look_s = stands ? interval_s * STILL_LOOK : interval_s;
    double kept = 1 - look_s / (it->looks_human ? MEMORY_S : THING_MEMORY_S);
    it->lately += (it->top.body - it->lately) * interval_s / (interval_s + LATELY_S);
    it->evidence_s = it->evidence_s * kept + look_s * it->top.body;
    it->observed_s = it->observed_s * kept + look_s;
    it->belief = it->evidence_s / it->observed_s;
    if (it->observed_s > TELLING_S && is_head(&it->top) && !it->top.cut && it->belief > PROVED_BELIEF)
        it->is_proved = true;
    if (it->looks_human)
        it->looks_human = it->belief > (it->is_proved ? DISPROVED_BELIEF : 0);
    else if (it->streak >= LEAST_STREAK - (interval_s > SLOW_FRAMES_S))
        it->looks_human = it->evidence_s > LEAST_EVIDENCE_S + LEAST_BELIEF * it->observed_s;
    return kept;
}

static void weigh_height(DsEstimate *it, double kept) {
    const DsTop *top = &it->top;
    if (top->cut) {
        if (it->height_weight < MEASURED_WEIGHT && top->z > it->height_m) it->height_m = top->z;
        return;
    }
    double height_m = top->score < NO_HEAD_SCORE ? top->z + HEAD_ABOVE_SHOULDERS_M : top->z;
    double weight = is_head(top) ? top->score : HEADLESS_WEIGHT;
    it->height_weight = it->height_weight * kept + weight;
    it->height_m += (height_m - it->height_m) * weight / it->height_weight;
}

void ds_start_estimate(DsEstimate *it, const DsTop *top, double t, double interval_s) {
    *it = (DsEstimate){.x = top->x, .y = top->y, .lately = top->body, .height_m = top->z, .seen_t = t, .top = *top};
    it->streak = 1;
    it->pp = variance_of(top);
    it->vv = FIRST_SPEED_SD_M_S * FIRST_SPEED_SD_M_S;
    weigh_height(it, weigh_verdict(it, interval_s));
}

void ds_update_estimate(DsEstimate *it, const DsTop *top, double t, double interval_s) {
    Prediction expected = predict(it, t);
    double dt = t - it->seen_t, pv = it->pv + dt * (it->vv + dt * ACCELERATION_NOISE / 2);
    double total = expected.variance + variance_of(top), gain = expected.variance / total, speed_gain = pv / total;
    double dx = top->x - expected.x, dy = top->y - expected.y;
    it->x = expected.x + gain * dx, it->y = expected.y + gain * dy;
    it->vx += speed_gain * dx, it->vy += speed_gain * dy;
    it->pp = expected.variance * (1 - gain), it->pv = pv * (1 - gain);
    it->vv += dt * ACCELERATION_NOISE - speed_gain * pv;
    it->streak++;
    it->top = *top, it->seen_t = t;
    weigh_height(it, weigh_verdict(it, interval_s));
}
