/* The temporal terms: who each occupied cell holds, where they are going, and the cues that this gives other ticks. */
#include "field.h"

static const float ACCELERATION_M2_S3 = 0.58f; /* the Kalman filter's noise */
static const float LONGEST_STEP_S = 1;         /* after which nobody is expected anywhere */
static const float NEWCOMER_NATS = 1.9f;       /* off the cue of someone seen once; a share of it for more looks */
static const float HIDDEN_NATS_PER_S = 0.9f;
static const float HIDDEN_SPREAD_M = 0.1f; /* at most, or someone hidden would claim a stranger's top */
static const float OWN_SHARE = 0.45f;      /* a top is someone's own if others leave them this much of it */
/* Someone hidden takes on this share of their neighbours' velocity each tick; less of one that is far or unlike. */
static const float FOLLOW_SHARE = 0.4f;
static const float FOLLOW_M = 0.5f;
static const float LEAST_FOLLOWED = 0.2f;
static const float SLIP_KEPT = 0.75f; /* each tick, so that the tracker sees a glide and not a jump */
/* Of tops that disagree, those count less that see a thing, or see only a part. */
static const float THING_TRUST = 0.24f;
static const float CUT_TRUST = 0.24f;
static const float LOAD_DOUBT = 1.7f;   /* off the verdict on what may be a load */
static const float LONE_LOOKS = 4;      /* out of a crowd, the detector's verdict soon prevails */
static const float CROWD_BODY = 0.57f; /* the least verdict on whatever is tall in a crowd */

static void predict(history *h, float step_s) {
    float s = fabsf(step_s);
    h->x += h->vx * step_s;
    h->y += h->vy * step_s;
    h->pp += s * (2 * h->pv + s * (h->vv + s * ACCELERATION_M2_S3 / 3));
    h->pv += s * (h->vv + s * ACCELERATION_M2_S3 / 2);
    h->vv += s * ACCELERATION_M2_S3;
}

static void correct(history *h, float x, float y, float variance) {
    float gain = h->pp / (h->pp + variance), speed_gain = h->pv / (h->pp + variance), dx = x - h->x, dy = y - h->y;
    h->x += gain * dx;
    h->y += gain * dy;
    h->vx += speed_gain * dx;
    h->vy += speed_gain * dy;
    h->vv -= speed_gain * h->pv;
    h->pp *= 1 - gain;
    h->pv *= 1 - gain;
}

/* Wetzel's past term is the expectation, over the tick before, of a cell's log-odds given that tick. With at most one
   forerunner, that is the birth odds plus q times what the forerunner adds. The future term mirrors it. */
void add_people(const fusion_field *field, const slice *from, slice *to, int source) {
    float step_s = source == PAST ? to->step_s : -from->step_s;
    float weight = source == PAST ? field->past_weight : field->future_weight;
    if (fabsf(step_s) > LONGEST_STEP_S) return;
    for (const candidate *c = from->candidates; c < from->candidates + from->count; c++) {
        if (!is_occupied(c)) continue;
        cue k = {c->person, source, c->seed->group, .weight = weight * c->q, .past = c->history};
        predict(&k.past, step_s);
        k.at.x = k.past.x;
        k.at.y = k.past.y;
        k.nats = STAY_NATS - BIRTH_NATS - NEWCOMER_NATS / k.past.looks - HIDDEN_NATS_PER_S * k.past.hidden_s;
        k.variance = k.past.hidden_s > 0 ? fminf(k.past.pp, square(HIDDEN_SPREAD_M)) : k.past.pp;
        add_cue(field, to, k);
    }
}

/* Average the tops that a cell explains. All of them judge it, but only those of the seed's group place it.
   Returns the variance of the place, or 0 if there are none of those. */
static float merge_tops(const candidate *c, DsTop *person) {
    DsTop sum = {0};
    float precision = 0, judging = 0, placing = 0, most_trust = 0;
    for (const claim *own = c->claims; own < c->claims + c->claim_count; own++) {
        const cue *k = own->cue;
        if (!is_top(k) || own != best_claim(c, k->source, NULL)) continue;
        float trust = (THING_TRUST + at_least_0(k->at.body)) * (k->at.cut ? CUT_TRUST : 1) / k->variance;
        judging += trust;
        sum.body += trust * k->at.body;
        if (k->group != c->seed->group) continue;
        precision += 1 / k->variance;
        placing += trust;
        sum.x += trust * k->at.x;
        sum.y += trust * k->at.y;
        sum.score = fmaxf(sum.score, k->at.score);
        if (trust <= most_trust) continue;
        most_trust = trust;
        sum.z = k->at.z;
        sum.cut = k->at.cut;
    }
    if (placing == 0) return 0;
    *person = (DsTop){0, 0, sum.x / placing, sum.y / placing, sum.z, sum.score, sum.body / judging, sum.cut};
    return 1 / precision;
}

static bool has_own_top(const candidate *c) {
    for (const claim *own = c->claims; own < c->claims + c->claim_count; own++)
        if (is_top(own->cue) && own->gain > OWN_SHARE * own->cue->nats) return true;
    return false;
}

static void follow_neighbours(slice *tick, history *h) {
    cue *near[MOST_NEAR];
    float weights = LEAST_FOLLOWED, faster_x = 0, faster_y = 0;
    for (int n = cues_near(tick, h->x, h->y, FOLLOW_M, near); n--;) {
        const history *other = &near[n]->past;
        if (near[n]->source != PAST || other->hidden_s > 0) continue;
        float nearness = 1 - (square(other->x - h->x) + square(other->y - h->y)) / square(FOLLOW_M);
        float weight = nearness * expf(-square(other->vx - h->vx) - square(other->vy - h->vy));
        weights += weight;
        faster_x += weight * (other->vx - h->vx);
        faster_y += weight * (other->vy - h->vy);
    }
    h->vx += FOLLOW_SHARE * faster_x / weights;
    h->vy += FOLLOW_SHARE * faster_y / weights;
}

/* How many cameras see a person here, and see them whole. */
static int witnesses(const candidate *c) {
    int count = 0;
    for (const claim *own = c->claims; own < c->claims + c->claim_count; own++) {
        const cue *k = own->cue;
        count += is_top(k) && k->at.body > 0 && !k->at.cut && own == best_claim(c, k->source, NULL);
    }
    return count;
}

/* Whether it is a person. In a crowd the detector's verdict is poor, and the earlier ones stand. */
static void judge(candidate *c, bool is_own) {
    DsTop *person = &c->person;
    history *h = &c->history;
    float crowded = crowdedness(c);
    /* From behind, or at a picture's edge, a load can look like a person. Then another camera knows better. */
    if (c->round.owners > 0.5f && witnesses(c) < c->watchers) person->body -= LOAD_DOUBT * (1 - crowded);
    if (c->round.company > CROWD_COMPANY && person->z > TALL_M) person->body = fmaxf(person->body, CROWD_BODY);
    person->body = clamp(person->body, -1, 1);
    h->looks = clamp(h->looks + is_own, 1, MOST_LOOKS);
    h->belief += (person->body - h->belief) / fminf(h->looks, LONE_LOOKS + MOST_LOOKS * crowded);
    if (crowded > 0) person->body = fmaxf(person->body, h->belief);
}

void describe(slice *tick, candidate *c) {
    const claim *kept = best_claim(c, PAST, NULL);
    const cue *past = kept ? kept->cue : NULL;
    DsTop *person = &c->person;
    history *h = &c->history;
    *person = (past ? past : c->seed)->at;
    float variance = merge_tops(c, person);
    if (past)
        *h = past->past;
    else
        *h = (history){person->x, person->y, .pp = c->seed->variance, .vv = square(FIRST_SPEED_M_S)};

    bool is_own = has_own_top(c);
    h->hidden_s = is_own ? 0 : h->hidden_s + tick->step_s;
    if (past && variance == 0) {
        person->body = fmaxf(person->body, h->belief);
        follow_neighbours(tick, h);
    } else {
        judge(c, is_own);
    }
    if (past && past->group != c->seed->group) {
        h->slip_x += h->x - person->x;
        h->slip_y += h->y - person->y;
        h->x = person->x;
        h->y = person->y;
    } else if (past && variance > 0) {
        correct(h, person->x, person->y, variance);
    }
    h->slip_x *= SLIP_KEPT;
    h->slip_y *= SLIP_KEPT;
    person->x += h->slip_x;
    person->y += h->slip_y;
}
