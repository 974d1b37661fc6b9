/* Mean-field inference over a floor of Bernoulli cells (Wetzel et al.), with people who exclude each other.
   Only cells that could hold someone are visited, so a tick costs what its grids cost, however wide the floor. */
#include "field.h"

static const float HOPELESS_NATS = -9, EXCLUSION_NATS = 200, SETTLED = 1e-4f;
static const float ARM_M = 0.7f, SLIGHT_NATS = 6, BULKY_NATS = 9, HEAD_BULK_NATS = 5;
enum { EXCLUSION_CELLS = 4, MOST_SWEEPS = 20, SLICES = 3 };

fusion_field *fusion_new(int columns, int rows, int capacity, fusion_options options) {
    fusion_field *field = calloc(1, sizeof *field);
    if (!field) return NULL;
    size_t cells = (size_t)columns * rows;
    *field = (fusion_field){.columns = columns, .rows = rows, .capacity = capacity, .options = options};
    field->data = calloc(cells * (1 + SLICES), sizeof(float));
    field->slots = calloc(cells * 2 + capacity, sizeof(int));
    field->older.candidates = calloc(capacity, sizeof(candidate));
    field->old.candidates = calloc(capacity, sizeof(candidate));
    field->fresh.candidates = calloc(capacity, sizeof(candidate));
    if (!field->data || !field->slots || !field->older.candidates || !field->old.candidates ||
        !field->fresh.candidates) {
        fusion_free(field);
        return NULL;
    }
    field->older.q = field->data + cells;
    field->old.q = field->older.q + cells;
    field->fresh.q = field->old.q + cells;
    field->touched = field->slots + cells;
    field->order = field->touched + cells;
    fusion_motion_init(&field->motion, options.birth, options.stay);
    return field;
}

void fusion_free(fusion_field *field) {
    free(field->data);
    free(field->slots);
    free(field->older.candidates);
    free(field->old.candidates);
    free(field->fresh.candidates);
    free(field);
}

/* Turn a candidate's sums into where its person would stand: by the tops near it, or else on the cell. */
static void locate(const fusion_field *field, candidate *c) {
    float weight = c->weight + 1e-4f;
    c->x = c->cell % field->columns * CELL_M + c->x / weight;
    c->y = c->cell / field->columns * CELL_M + c->y / weight;
    c->z = c->whole_weight > 0 ? c->whole_z / c->whole_weight : c->weight > 0 ? c->z / c->weight : 0;
    c->body /= weight;
    c->radius = field->options.body_radius_m + (field->options.head_radius_m - field->options.body_radius_m) * c->score;
}

static void sort_by_rank(int *order, int count, const candidate *candidates) {
    for (int gap = count / 2; gap; gap = gap == 2 ? 1 : gap * 5 / 11) /* Shell's sort, since qsort allocates */
        for (int i = gap; i < count; i++) {
            int moved = order[i], j = i;
            for (; j >= gap && candidates[order[j - gap]].rank < candidates[moved].rank; j -= gap)
                order[j] = order[j - gap];
            order[j] = moved;
        }
}

static void crowd_neighbours(const fusion_field *field, slice *now, const candidate *c, float change) {
    for (int dy = -EXCLUSION_CELLS; dy <= EXCLUSION_CELLS; dy++)
        for (int dx = -EXCLUSION_CELLS; dx <= EXCLUSION_CELLS; dx++) {
            int slot = field->slots[c->cell + dy * field->columns + dx];
            if (!slot || (!dx && !dy)) continue;
            candidate *other = now->candidates + slot - 1;
            float x = other->x - c->x, y = other->y - c->y, room = other->radius + c->radius;
            if (x * x + y * y < room * room) other->crowding += change;
        }
}

static float with_future(const fusion_field *field, const slice *now, const slice *next, int cell, float odds) {
    if (!next || odds < 3 * HOPELESS_NATS) return odds;
    return odds +
           field->options.future_weight * fusion_future(&field->motion, now->q + cell, next->q + cell, field->columns);
}

static void index_slice(fusion_field *field, const slice *now, int on) {
    for (int i = 0; i < now->count; i++) field->slots[now->candidates[i].cell] = on ? i + 1 : 0;
}

/* Coordinate ascent from an empty floor, likeliest cell first, until nothing changes. `next` may be NULL. */
static void settle(fusion_field *field, const slice *previous, slice *now, const slice *next) {
    const fusion_options *options = &field->options;
    float prior = field->motion.log_on[0][0] - field->motion.log_off[0][0];
    int count = 0;
    for (int i = 0; i < now->count; i++) now->q[now->candidates[i].cell] = 0;
    for (int i = 0; i < now->count; i++) {
        candidate *c = now->candidates + i;
        float past = fusion_past(&field->motion, previous->q + c->cell, field->columns);
        c->odds = c->data + prior + options->past_weight * (past - prior);
        c->rank = with_future(field, now, next, c->cell, c->odds);
        c->crowding = 0;
        if (c->rank > HOPELESS_NATS) field->order[count++] = i;
    }
    index_slice(field, now, 1);
    sort_by_rank(field->order, count, now->candidates);
    for (int sweep = 0, changed = 1; changed && sweep < MOST_SWEEPS; sweep++) {
        changed = 0;
        for (int i = 0; i < count; i++) {
            const candidate *c = now->candidates + field->order[i];
            float odds = fminf(c->odds, EXCLUSION_NATS / 2) - EXCLUSION_NATS * c->crowding;
            odds = with_future(field, now, next, c->cell, odds);
            float q = odds > HOPELESS_NATS ? 1 / (1 + expf(-odds)) : 0, change = q - now->q[c->cell];
            if (fabsf(change) < SETTLED) continue;
            now->q[c->cell] = q;
            crowd_neighbours(field, now, c, change);
            changed = 1;
        }
    }
    index_slice(field, now, 0);
}

/* Something slight within arm's reach of someone bulkier is their hand, or what they carry. */
static float body_of(const fusion_field *field, const slice *now, const candidate *c) {
    float most = fmaxf((c->bulk + HEAD_BULK_NATS * c->score - SLIGHT_NATS) / (BULKY_NATS - SLIGHT_NATS), 0);
    if (most >= c->body) return c->body;
    for (int dy = -MARGIN; dy <= MARGIN; dy++)
        for (int dx = -MARGIN; dx <= MARGIN; dx++) {
            int cell = c->cell + dy * field->columns + dx;
            if (now->q[cell] <= 0.5f) continue;
            const candidate *other = now->candidates + field->slots[cell] - 1;
            if (other->bulk > c->bulk && other->body > 0 && hypotf(other->x - c->x, other->y - c->y) < ARM_M)
                return most;
        }
    return c->body;
}

static const slice *answer(const fusion_field *field) {
    return field->options.future_weight > 0 ? &field->older : &field->old;
}

int fusion_update(fusion_field *field, fusion_person *people, int room) {
    for (int i = 0; i < field->old.count; i++) { /* whoever was here may still be, unseen */
        int cell = field->old.candidates[i].cell;
        if (field->old.q[cell] < 0.1f) continue;
        for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++)
                if (inside(field, cell % field->columns + dx, cell / field->columns + dy))
                    nominate(field, cell + dy * field->columns + dx);
    }
    for (int i = 0; i < field->fresh.count; i++) {
        candidate *c = field->fresh.candidates + i;
        c->data += field->data[c->cell];
        locate(field, c);
    }
    while (field->touched_count) field->data[field->touched[--field->touched_count]] = 0;

    settle(field, &field->old, &field->fresh, NULL);
    if (field->options.future_weight > 0) settle(field, &field->older, &field->old, &field->fresh);

    slice spent = field->older;
    while (spent.count) spent.q[spent.candidates[--spent.count].cell] = 0;
    field->older = field->old;
    field->old = field->fresh;
    field->fresh = spent;

    const slice *now = answer(field);
    int count = 0;
    index_slice(field, now, 1);
    for (const candidate *c = now->candidates; c < now->candidates + now->count && count < room; c++)
        if (now->q[c->cell] > 0.5f)
            people[count++] = (fusion_person){c->x, c->y, c->z, c->score, body_of(field, now, c), c->whole_weight == 0};
    index_slice(field, now, 0);
    return count;
}

int fusion_map(const fusion_field *field, float *cells, int room) {
    const slice *now = answer(field);
    int count = 0;
    for (const candidate *c = now->candidates; c < now->candidates + now->count && count < room; c++) {
        if (now->q[c->cell] == 0) continue;
        *cells++ = c->cell % field->columns * CELL_M;
        *cells++ = c->cell / field->columns * CELL_M;
        *cells++ = now->q[c->cell];
        count++;
    }
    return count;
}
