/* The data term: the cameras' tops and cells in the site's frame, and how well each cell would explain each cue. */
#include "../detector/top.h"
#include "field.h"

static const float REACH_M = 1.1f; /* no cell explains a cue from further off */
/* What any top is worth, and what more if it has a person's head, or a person's body. */
static const float TOP_NATS = 3.35f;
static const float HEAD_NATS = 2.3f;
static const float BODY_NATS = 2.4f;
/* How exactly a top is placed: with a head, without one, and at the picture's edge. */
static const float HEAD_SPREAD_M = 0.059f;
static const float BODY_SPREAD_M = 0.09f;
static const float CUT_SPREAD_M = 0.13f;
static const float BLUR_NATS = 0.25f; /* for each e-fold of variance, so that an exact cue wins over a vague one */
/* Between cameras that are not known to agree, one person may show half a metre apart. */
static const float GROUP_SPREAD_M = 0.3f;
/* What a difference of height costs. Two heads' is capped, since a raised hand can pass for one. */
static const float HEAD_NATS_PER_M = 18;
static const float BODY_NATS_PER_M = 7;
static const float MOST_HEAD_STEP_M = 0.3f;

void clear_slice(slice *tick) {
    for (const cue *k = tick->cues; k < tick->cues + tick->cue_count; k++)
        *bucket(tick, (int)floorf(k->at.x), (int)floorf(k->at.y)) = NULL;
    tick->cue_count = tick->count = 0;
}

int cues_near(slice *tick, float x, float y, float reach_m, cue *found[MOST_NEAR]) {
    int count = 0, left = (int)floorf(x - reach_m), right = (int)floorf(x + reach_m);
    for (int row = (int)floorf(y - reach_m); row <= y + reach_m; row++)
        for (int column = left; column <= right; column++)
            for (cue *k = *bucket(tick, column, row); k && count < MOST_NEAR; k = k->next)
                if (square(k->at.x - x) + square(k->at.y - y) < square(reach_m)) found[count++] = k;
    return count;
}

/* Make the cue's cell a candidate. A cell stands on its most exact top, or failing that where someone is expected. */
static void nominate(slice *tick, cue *added) {
    cue *near[MOST_NEAR];
    for (int n = cues_near(tick, added->at.x, added->at.y, sqrtf(2) * CELL_M, near); n--;) {
        cue *seed = near[n];
        bool same_cell = cell_of(seed->at.x) == cell_of(added->at.x) && cell_of(seed->at.y) == cell_of(added->at.y);
        if (!seed->seeded || !same_cell) continue;
        if (seed->source == PAST || added->variance < seed->variance) {
            added->seeded = seed->seeded;
            added->seeded->seed = added;
            seed->seeded = NULL;
        }
        return;
    }
    candidate *c = added->seeded = tick->candidates + tick->count++;
    c->seed = added;
    c->bulk = c->empty = 0;
    c->watchers = 0;
    c->in_view = false;
}

void add_cue(const fusion_field *field, slice *tick, cue added) {
    if (tick->cue_count == field->capacity) return;
    cue *k = tick->cues + tick->cue_count++, **first = bucket(tick, (int)floorf(added.at.x), (int)floorf(added.at.y));
    *k = added;
    if (k->source != FUTURE) nominate(tick, k);
    k->next = *first;
    *first = k;
}

/* Move a top to the tick's moment, by the velocity of the nearest person who is expected. */
static void take_back(slice *tick, cue *top, float late_s) {
    cue *near[MOST_NEAR];
    history nearest = {.vv = square(FIRST_SPEED_M_S)};
    float least = INFINITY;
    for (int n = cues_near(tick, top->at.x, top->at.y, REACH_M, near); n--;) {
        const history *h = &near[n]->past;
        float squared = square(h->x + h->vx * late_s - top->at.x) + square(h->y + h->vy * late_s - top->at.y);
        if (near[n]->source != PAST || squared >= least) continue;
        least = squared;
        nearest = *h;
    }
    top->at.x -= nearest.vx * late_s;
    top->at.y -= nearest.vy * late_s;
    top->variance += nearest.vv * square(late_s);
}

void fusion_add_tops(fusion_field *field, const fusion_place *place, float late_s, const fusion_top *tops, int count) {
    int source = field->cameras++;
    for (const fusion_top *top = tops; top < tops + count; top++) {
        DsTop at = {
            .x = place->x + (place->cos * top->x_mm - place->sin * top->y_mm) / 1000,
            .y = place->y + (place->sin * top->x_mm + place->cos * top->y_mm) / 1000,
            .z = top->z_mm / 1000.f,
            .score = clamp(top->score_percent / 100.f, 0, 1),
            .body = clamp(top->body_percent / 100.f, -1, 1),
            .cut = top->cut,
        };
        float spread_m = at.cut ? CUT_SPREAD_M : is_head(&at) ? HEAD_SPREAD_M : BODY_SPREAD_M;
        float nats = TOP_NATS + HEAD_NATS * at.score + BODY_NATS * at_least_0(at.body);
        cue added = {at, source, place->group, nats, .weight = 1, .variance = square(spread_m)};
        if (late_s != 0) take_back(field->now, &added, late_s);
        add_cue(field, field->now, added);
    }
}

static float cell_or_zero(fusion_window window, const int8_t *cells, int column, int row) {
    bool inside = column >= 0 && column < window.columns && row >= 0 && row < window.rows;
    return inside ? cells[row * window.columns + column] : 0;
}

/* A grid's nats at a point of its own floor frame, from the four cells round it. */
static float nats_at(fusion_window window, const int8_t *cells, float x, float y) {
    float u = x / CELL_M - window.column0, v = y / CELL_M - window.row0;
    int column = (int)floorf(u), row = (int)floorf(v);
    u -= column;
    v -= row;
    float steps = 0;
    for (int up = 0; up < 2; up++)
        for (int right = 0; right < 2; right++)
            steps += cell_or_zero(window, cells, column + right, row + up) * (right ? u : 1 - u) * (up ? v : 1 - v);
    return steps / FUSION_STEPS_PER_NAT;
}

/* The footprint is convex, and runs anticlockwise. */
static bool covers(const fusion_corner *footprint, int corners, float x, float y) {
    for (int n = 0; n < corners; n++) {
        fusion_corner a = footprint[n], b = footprint[(n + 1) % corners];
        if ((b.x_mm - a.x_mm) * (y * 1000 - a.y_mm) < (b.y_mm - a.y_mm) * (x * 1000 - a.x_mm)) return false;
    }
    return corners > 2;
}

void fusion_add_cells(fusion_field *field, const fusion_place *place, fusion_window window, const int8_t *cells,
                      const fusion_corner *footprint, int corners) {
    float half_x = window.columns * CELL_M / 2, half_y = window.rows * CELL_M / 2;
    float middle_x = window.column0 * CELL_M + half_x, middle_y = window.row0 * CELL_M + half_y;
    float x = place->x + place->cos * middle_x - place->sin * middle_y;
    float y = place->y + place->sin * middle_x + place->cos * middle_y;
    float reach_x = fabsf(place->cos) * half_x + fabsf(place->sin) * half_y + CELL_M;
    float reach_y = fabsf(place->sin) * half_x + fabsf(place->cos) * half_y + CELL_M;
    assert(2 * fmaxf(reach_x, reach_y) + 2 < BUCKETS); /* or a bucket would be read twice */
    for (int row = (int)floorf(y - reach_y); row <= y + reach_y; row++)
        for (int column = (int)floorf(x - reach_x); column <= x + reach_x; column++)
            for (const cue *k = *bucket(field->now, column, row); k; k = k->next) {
                candidate *c = k->seeded;
                if (!c) continue;
                float dx = k->at.x - place->x, dy = k->at.y - place->y;
                float own_x = place->cos * dx + place->sin * dy, own_y = place->cos * dy - place->sin * dx;
                float nats = nats_at(window, cells, own_x, own_y);
                bool in_view = covers(footprint, corners, own_x, own_y);
                c->bulk = fmaxf(c->bulk, nats);
                c->empty += at_least_0(-nats);
                c->in_view |= in_view;
                c->watchers += in_view && nats != 0;
            }
}

/* The nats by which two cues' heights speak against their being one person. A cut top is lower than its owner. */
static float height_misfit(const DsTop *a, const DsTop *b) {
    const DsTop *lower = a->z < b->z ? a : b;
    if (lower->cut) return 0;
    float apart_m = fabsf(a->z - b->z);
    bool both_heads = is_head(a) && is_head(b);
    return both_heads ? HEAD_NATS_PER_M * fminf(apart_m, MOST_HEAD_STEP_M) : BODY_NATS_PER_M * apart_m;
}

/* The nats by which it speaks against a cue that its owner stands on the seed. */
static float misfit(const cue *seed, const cue *k) {
    float variance = k->variance + seed->variance;
    float blur = BLUR_NATS * logf(variance / (2 * square(HEAD_SPREAD_M)));
    if (seed->group != k->group) variance += square(GROUP_SPREAD_M);
    float squared = square(k->at.x - seed->at.x) + square(k->at.y - seed->at.y);
    return squared / (2 * variance) + blur + height_misfit(&seed->at, &k->at);
}

void make_claims(slice *tick, candidate *c) {
    cue *near[MOST_NEAR];
    c->claim_count = 0;
    for (int n = cues_near(tick, c->seed->at.x, c->seed->at.y, REACH_M, near); n--;) {
        cue *k = near[n];
        float nats = k->weight * (k->nats - misfit(c->seed, k));
        if (nats <= 0) continue;
        claim *slot = c->claims + c->claim_count;
        if (c->claim_count < MOST_CLAIMS) {
            c->claim_count++;
        } else { /* the weakest gives way */
            slot = c->claims;
            for (claim *other = slot; other < c->claims + MOST_CLAIMS; other++)
                if (other->nats < slot->nats) slot = other;
            if (slot->nats > nats) continue;
        }
        *slot = (claim){k, nats, .gain = nats};
    }
    for (claim *made = c->claims; made < c->claims + c->claim_count; made++) {
        made->next = made->cue->claims;
        made->cue->claims = made;
    }
}

/* One person explains at most one cue from each source. NULL if none has anything left to give. */
const claim *best_claim(const candidate *c, int source, const claim *except) {
    const claim *best = NULL;
    for (const claim *own = c->claims; own < c->claims + c->claim_count; own++)
        if (own != except && own->cue->source == source && own->gain > (best ? best->gain : 0)) best = own;
    return best;
}
