/* Where a top is going, whether it is a person's, and how tall they are. */
#include "tracker.h"

/* A constant-velocity Kalman filter. */
#define ACCELERATION_NOISE 1.2 /* m^2/s^3: enough to follow someone who turns on the spot */
#define HEAD_SD_M 0.05
#define BODY_SD_M 0.09
#define CUT_SD_M 0.1
#define FIRST_SPEED_SD_M_S 1.5

/* The verdicts on its tops are averaged over these times: as a person, as a thing, and just now. */
#define MEMORY_S 3.0
#define THING_MEMORY_S 1.5
#define LATELY_S 0.2
#define STILL_LOOK 0.25 /* another look at someone who stands still is mostly the same look again */

/* To look like a person. A blip is never there for so many frames running, or one fewer if frames are slow. */
#define LEAST_EVIDENCE_S 0.05
#define LEAST_BELIEF 0.1
#define LEAST_STREAK 3
#define SLOW_FRAMES_S 0.15

/* Someone who has once shown a whole head and been believed in so strongly stays a person under a load, until
 * their belief is this low. */
#define PROVED_BELIEF 0.7
#define DISPROVED_BELIEF (-0.1)
#define TELLING_S 0.25 /* a belief says little before so long */

#define NO_HEAD_SCORE 0.1 /* a top that scores less is a pair of shoulders */
#define HEAD_ABOVE_SHOULDERS_M 0.25
#define HEADLESS_WEIGHT 0.05 /* of its height, where a head's is its score */
#define MEASURED_WEIGHT 0.5  /* until then, the highest that it was seen at is the best guess */

#define TRAIL_STEP_M 0.15
#define WALKING_FOR_S 0.7 /* after it has last moved by MOVED_M */

/* Returns the share of the past that is kept. */
static double weigh_verdict(Track *it, double interval_s) {
    bool stands = it->looks_human && length(it->velocity) < STILL_M_S;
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

static void weigh_height(Track *it, double kept) {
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

double variance_of(const DsTop *top) {
    double sd_m = top->cut ? CUT_SD_M : is_head(top) ? HEAD_SD_M : BODY_SD_M;
    return sd_m * sd_m;
}

Prediction predict(const Track *it, double t) {
    double dt = t - it->seen_t;
    return (Prediction){moved(it->place, it->velocity, dt),
                        it->pp + dt * (2 * it->pv + dt * (it->vv + dt * ACCELERATION_NOISE / 3))};
}

static void correct(Track *it, const DsTop *top, double t) {
    Prediction expected = predict(it, t);
    double dt = t - it->seen_t;
    double pv = it->pv + dt * (it->vv + dt * ACCELERATION_NOISE / 2);
    double total = expected.variance + variance_of(top);
    double gain = expected.variance / total;
    double speed_gain = pv / total;
    DsPoint surprise = minus(place_of(top), expected.place);
    it->place = moved(expected.place, surprise, gain);
    it->velocity = moved(it->velocity, surprise, speed_gain);
    it->pp = expected.variance * (1 - gain);
    it->pv = pv * (1 - gain);
    it->vv += dt * ACCELERATION_NOISE - speed_gain * pv;
}

void extend_trail(Track *it, DsPoint place) {
    if (it->trail_count == DS_TRAIL_POINTS) memmove(it->trail, it->trail + 1, --it->trail_count * sizeof place);
    it->trail[it->trail_count++] = place;
}

bool is_walking(const Track *it) { return it->has_moved && it->seen_t - it->rested_t < WALKING_FOR_S; }

Track *start_track(const DsTop *top, double t, double interval_s) {
    Track *it = or_abort(malloc(sizeof *it));
    *it = (Track){.first_top = *top, .top = *top, .streak = 1, .lately = top->body, .height_m = top->z};
    it->born_t = it->seen_t = it->rested_t = it->passage.t = t;
    it->place = it->rest = it->passage.place = place_of(top);
    it->pp = variance_of(top);
    it->vv = FIRST_SPEED_SD_M_S * FIRST_SPEED_SD_M_S;
    extend_trail(it, it->place);
    weigh_height(it, weigh_verdict(it, interval_s));
    return it;
}

void see(Track *it, const DsTop *top, double t, double interval_s) {
    correct(it, top, t);
    it->streak++;
    it->top = *top;
    it->seen_t = t;
    weigh_height(it, weigh_verdict(it, interval_s));
    if (distance(it->place, it->trail[it->trail_count - 1]) < TRAIL_STEP_M) return;
    extend_trail(it, it->place);
    if (distance(it->place, it->rest) < MOVED_M) return;
    it->rest = it->place;
    it->rested_t = t;
    it->has_moved = true;
    it->has_walked |= it->belief > SURE_BELIEF; /* a coat stand is carried in as a doubtful thing */
}
