/* Mean-field inference over a floor of Bernoulli cells (Wetzel et al.). Each cell in turn takes

       q = sigmoid(prior + data + past + future)

   given every other cell's q. A cue that another cell explains gives only what this one would explain better. */
#include "field.h"

static const float BULK_WEIGHT = 0.38f; /* the cells and the tops come from the same pictures */
static const float MISSED_NATS = 0.7f;  /* for each camera that should have had a top of this person */
static const float CROWD_NATS = 2.7f;   /* for a tall top in a crowd */
static const float SCREENED_NATS = 15;  /* for a sure person who is out of sight beside someone else */
/* Heads can touch. Someone hidden is only roughly placed, so they may seem nearer still. */
static const float TOUCH_M = 0.17f;
static const float HIDDEN_TOUCH_M = 0.086f;
static const float TOUCH_NATS = 1000;
/* But what first appears within an elbow's room of someone is more likely to be their shoulder. */
static const float ELBOW_M = 0.3f;
static const float ELBOW_NATS = 10;
static const float BODY_M = 0.46f;   /* within which two people share their bulk, and screen each other */
static const float COMPANY_M = 0.7f; /* the furthest that one cell bears on another */
static const float TALL_THING_COMPANY = 0.7f; /* it may be a misjudged head */
/* A load or a hand is this near to a sure head, and is either well below it or no sure head itself. */
static const float SURE_SCORE = 0.85f;
static const float LOAD_M = 0.4f;
static const float LOAD_BELOW_M = 0.12f;
static const float HOPELESS_NATS = -6, SETTLED_Q = 0.01f;
enum { MOST_SWEEPS = 8 };

fusion_field *fusion_new(int capacity, float past_weight, float future_weight) {
    fusion_field *field = calloc(1, sizeof *field);
    if (!field) return NULL;
    field->capacity = capacity;
    field->past_weight = past_weight;
    field->future_weight = future_weight;
    field->now = field->slices;
    field->before = field->slices + 1;
    bool has_memory = (field->order = calloc(capacity, sizeof(candidate *)));
    for (slice *tick = field->slices; tick < field->slices + 2; tick++) {
        tick->cues = calloc(capacity, sizeof(cue));
        tick->candidates = calloc(capacity, sizeof(candidate));
        has_memory = has_memory && tick->cues && tick->candidates;
    }
    if (has_memory) return field;
    fusion_free(field);
    return NULL;
}

void fusion_free(fusion_field *field) {
    for (slice *tick = field->slices; tick < field->slices + 2; tick++) {
        free(tick->cues);
        free(tick->candidates);
    }
    free(field->order);
    free(field);
}

void fusion_begin(fusion_field *field, float step_s) {
    slice *spent = field->before;
    field->before = field->now;
    field->now = spent;
    clear_slice(field->now);
    field->now->step_s = step_s;
    field->cameras = 0;
    if (field->past_weight > 0) add_people(field, field->before, field->now, PAST);
}

static float rival_bid(const claim *own) {
    float most = 0;
    for (const claim *other = own->cue->claims; other; other = other->next)
        if (other != own && other->bid > most) most = other->bid;
    return most;
}

static float log_odds(candidate *c, float prior) {
    const cue *seed = c->seed;
    float unexplained = 1; /* of the seed, and so of whatever else is seen there */
    for (claim *own = c->claims; own < c->claims + c->claim_count; own++) {
        own->gain = own->nats - rival_bid(own);
        if (own->cue == seed) unexplained = clamp(own->gain / own->nats, 0, 1);
    }

    float odds = prior;
    int tops = 0;
    bool is_expected = false;
    for (const claim *own = c->claims; own < c->claims + c->claim_count; own++) {
        if (own->gain <= 0 || own != best_claim(c, own->cue->source, NULL)) continue;
        odds += own->gain;
        tops += is_top(own->cue);
        is_expected |= own->cue->source == PAST;
    }
    if (!tops && !c->in_view) return -INFINITY; /* they have walked out of view */

    float alone = at_least_0(1 - c->round.sharing);
    odds += alone * (BULK_WEIGHT * c->bulk * unexplained - MISSED_NATS * at_least_0(c->watchers - tops)) - c->empty;
    odds -= TOUCH_NATS * c->round.touching;
    if (!is_expected) odds -= ELBOW_NATS * c->round.elbowing;
    if (is_top(seed) && seed->at.z > TALL_M && c->round.company > CROWD_COMPANY) odds += CROWD_NATS * unexplained;
    if (seed->source == PAST) {
        float sureness = at_least_0(seed->past.belief) * seed->past.looks / MOST_LOOKS;
        odds += SCREENED_NATS * seed->weight * sureness * clamp(c->round.screening, 0, 1) * crowdedness(c);
    }
    return odds;
}

/* A cell explains a cue away by as much as it would lose without it. */
static void place_bids(candidate *c) {
    for (claim *own = c->claims; own < c->claims + c->claim_count; own++) {
        const claim *instead = c->q > 0 ? best_claim(c, own->cue->source, own) : NULL;
        own->bid = c->q * (own->nats - (instead ? instead->gain : 0));
    }
}

static void tell_neighbours(slice *tick, const candidate *c, float change) {
    cue *near[MOST_NEAR];
    const DsTop *at = &c->seed->at;
    for (int n = cues_near(tick, at->x, at->y, COMPANY_M, near); n--;) {
        const cue *other = near[n];
        if (!other->seeded || other == c->seed) continue;
        neighbourhood *round = &other->seeded->round;
        float apart_m = sqrtf(square(other->at.x - at->x) + square(other->at.y - at->y));
        if (apart_m < (is_top(c->seed) && is_top(other) ? TOUCH_M : HIDDEN_TOUCH_M)) round->touching += change;
        bool is_someone_else = c->likest && c->likest != other; /* and not the same person, who has swerved */
        if (apart_m < BODY_M && is_top(c->seed) && is_someone_else) round->screening += change;
        bool could_be_carried = other->at.z < at->z - LOAD_BELOW_M || other->at.score < SURE_SCORE;
        if (apart_m < LOAD_M && at->body > 0 && at->score >= SURE_SCORE && could_be_carried) round->owners += change;
        round->company += change * (at->body > 0 ? 1 : at->z > TALL_M ? TALL_THING_COMPANY : 0);
        round->elbowing += change * at_least_0(ELBOW_M - apart_m) / (ELBOW_M - TOUCH_M);
        round->sharing += change * clamp(2 * (1 - apart_m / BODY_M), 0, 1);
    }
}

static int by_rank(const void *a, const void *b) {
    const candidate *one = *(candidate *const *)a, *other = *(candidate *const *)b;
    if (one->rank == other->rank) return (int)(one - other);
    return one->rank < other->rank ? 1 : -1;
}

/* Coordinate ascent from an empty floor, likeliest cell first, until nothing changes. */
static void settle(fusion_field *field, slice *tick, float prior) {
    for (cue *k = tick->cues; k < tick->cues + tick->cue_count; k++) k->claims = NULL;
    for (int i = 0; i < tick->count; i++) {
        candidate *c = field->order[i] = tick->candidates + i;
        c->q = 0;
        c->round = (neighbourhood){0};
        make_claims(tick, c);
        const claim *past = best_claim(c, PAST, NULL);
        c->likest = past ? past->cue : NULL;
        c->rank = log_odds(c, prior);
    }
    qsort(field->order, tick->count, sizeof(candidate *), by_rank);
    bool changed = true;
    for (int sweep = 0; changed && sweep < MOST_SWEEPS; sweep++) {
        changed = false;
        for (int i = 0; i < tick->count; i++) {
            candidate *c = field->order[i];
            float odds = log_odds(c, prior);
            float q = odds > HOPELESS_NATS ? 1 / (1 + expf(-odds)) : 0;
            if (fabsf(q - c->q) > SETTLED_Q) {
                tell_neighbours(tick, c, q - c->q);
                c->q = q;
                changed = true;
            }
            place_bids(c);
        }
    }
    for (candidate *c = tick->candidates; c < tick->candidates + tick->count; c++)
        if (is_occupied(c)) describe(tick, c);
}

static const slice *answer(const fusion_field *field) { return field->future_weight > 0 ? field->before : field->now; }

int fusion_infer(fusion_field *field, DsTop *people, int room) {
    settle(field, field->now, BIRTH_NATS);
    if (field->future_weight > 0) {
        add_people(field, field->now, field->before, FUTURE);
        /* Without someone to become in the next tick, a person must have vanished. */
        settle(field, field->before, BIRTH_NATS - field->future_weight * STAY_NATS);
    }
    const slice *tick = answer(field);
    int count = 0;
    for (const candidate *c = tick->candidates; c < tick->candidates + tick->count && count < room; c++)
        if (is_occupied(c)) people[count++] = c->person;
    return count;
}

int fusion_map(const fusion_field *field, float *cells, int room) {
    const slice *tick = answer(field);
    int count = 0;
    for (const candidate *c = tick->candidates; c < tick->candidates + tick->count && count < room; c++) {
        if (c->q == 0) continue;
        *cells++ = cell_of(c->seed->at.x) * CELL_M;
        *cells++ = cell_of(c->seed->at.y) * CELL_M;
        *cells++ = c->q;
        count++;
    }
    return count;
}
