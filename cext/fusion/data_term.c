/* The data term: each appliance's cells and tops, resampled into the site's frame and summed. */
#include "field.h"

static const float TOP_SPREAD_M = 0.075f, TOP_PULL_M = 0.13f, TOP_REACH_M = 0.35f;
enum { TOP_CELLS = 2 };

static float cell_or_zero(fusion_window window, const int8_t *cells, int column, int row) {
    return column >= 0 && column < window.columns && row >= 0 && row < window.rows
               ? cells[row * window.columns + column]
               : 0;
}

static void add_cells(fusion_field *field, fusion_place place, fusion_window window, const int8_t *cells) {
    float x0 = place.x / CELL_M, y0 = place.y / CELL_M;
    float half_x = (window.columns + 1) / 2.f, half_y = (window.rows + 1) / 2.f;
    float middle_x = window.column0 - 1 + half_x, middle_y = window.row0 - 1 + half_y;
    float x = x0 + place.cos * middle_x - place.sin * middle_y, y = y0 + place.sin * middle_x + place.cos * middle_y;
    float reach_x = fabsf(place.cos) * half_x + fabsf(place.sin) * half_y;
    float reach_y = fabsf(place.sin) * half_x + fabsf(place.cos) * half_y;
    int left = (int)fmaxf(x - reach_x, MARGIN), right = (int)fminf(x + reach_x, field->columns - MARGIN - 1);
    int bottom = (int)fmaxf(y - reach_y, MARGIN), top = (int)fminf(y + reach_y, field->rows - MARGIN - 1);
    for (int row = bottom; row <= top; row++)
        for (int column = left; column <= right; column++) {
            /* One cell is added to u and v, so that truncating them rounds down. */
            float u = place.cos * (column - x0) + place.sin * (row - y0) - window.column0 + 1;
            float v = place.cos * (row - y0) - place.sin * (column - x0) - window.row0 + 1;
            if (u < 0 || v < 0 || u > window.columns + 1 || v > window.rows + 1) continue;
            int i = (int)u, j = (int)v, cell = row * field->columns + column;
            u -= i;
            v -= j;
            float low = cell_or_zero(window, cells, i - 1, j - 1) * (1 - u) + cell_or_zero(window, cells, i, j - 1) * u;
            float high = cell_or_zero(window, cells, i - 1, j) * (1 - u) + cell_or_zero(window, cells, i, j) * u;
            float nats = (low * (1 - v) + high * v) / FUSION_STEPS_PER_NAT;
            if (nats == 0) continue;
            if (field->data[cell] == 0) field->touched[field->touched_count++] = cell;
            field->data[cell] += nats;
            if (field->data[cell] == 0) field->data[cell] = 1e-20f; /* or it would be listed twice */
            candidate *c = nats > 0 ? nominate(field, cell) : NULL;
            if (c) c->bulk = fmaxf(c->bulk, nats);
        }
}

static void credit(candidate *c, const vote *v) {
    float weight = v->trust * expf(-(v->dx * v->dx + v->dy * v->dy) / (2 * TOP_PULL_M * TOP_PULL_M));
    c->data += fmaxf(v->nats, 0);
    c->weight += weight;
    c->x += weight * v->dx;
    c->y += weight * v->dy;
    c->z += weight * v->z;
    c->body += weight * v->body;
    c->score = fmaxf(c->score, v->score);
    if (v->cut) return;
    c->whole_weight += weight;
    c->whole_z += weight * v->z;
}

/* A cell takes only the best of one camera's tops, or the gap between two heads would outscore both. */
static void add_tops(fusion_field *field, fusion_place place, const fusion_top *tops, int count) {
    for (int crediting = 0; crediting < 2; crediting++)
        for (const fusion_top *top = tops; top < tops + count; top++) {
            float x = place.x + (place.cos * top->x_mm - place.sin * top->y_mm) / 1000;
            float y = place.y + (place.sin * top->x_mm + place.cos * top->y_mm) / 1000;
            float score = fminf(fmaxf(top->score_percent / 100.f, 0), 1);
            float body = fminf(fmaxf(top->body_percent / 100.f, -1), 1);
            float belief = fmaxf(body, 0) * (0.6f + 0.4f * score);
            float trust = (0.005f + belief * belief) * (top->cut ? 0.4f : 1);
            int column0 = (int)lrintf(x / CELL_M), row0 = (int)lrintf(y / CELL_M);
            for (int row = row0 - TOP_CELLS; row <= row0 + TOP_CELLS; row++)
                for (int column = column0 - TOP_CELLS; column <= column0 + TOP_CELLS; column++) {
                    float dx = x - column * CELL_M, dy = y - row * CELL_M, squared = dx * dx + dy * dy;
                    if (squared > TOP_REACH_M * TOP_REACH_M || !inside(field, column, row)) continue;
                    candidate *c = nominate(field, row * field->columns + column);
                    if (!c) continue;
                    float nats = 3 + 9 * belief - squared / (2 * TOP_SPREAD_M * TOP_SPREAD_M);
                    if (!crediting && (!c->best.trust || nats > c->best.nats))
                        c->best = (vote){nats, trust, dx, dy, top->z_mm / 1000.f, score, body, top->cut};
                    if (crediting && c->best.trust) {
                        credit(c, &c->best);
                        c->best.trust = 0;
                    }
                }
        }
}

void fusion_add(fusion_field *field, fusion_place place, fusion_window window, const int8_t *cells,
                const fusion_top *tops, int top_count) {
    add_tops(field, place, tops, top_count);
    add_cells(field, place, window, cells);
}
