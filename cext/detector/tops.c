/* From peaks to one top for each person or thing. Sure heads take their cells first, then doubtful ones, then the
 * rest, so that a raised hand, a shoulder or a bag is judged without the body that it belongs to. */
#include <string.h>

#include "detector.h"

#define SURE_SCORE 0.85f
#define HEAD_SCORE 0.5f
#define TRUNK_RADIUS_M 0.27f
#define APART_M 0.3f
#define ARM_M 0.8f

typedef struct {
    DsTop *tops;
    int count;
} Found;

static float nearest_m(const Found *found, const DsTop *top, float least_body) {
    float least = 100;
    for (const DsTop *other = found->tops; other < found->tops + found->count; other++)
        if (other->body >= least_body) least = smaller(least, square(other->x - top->x) + square(other->y - top->y));
    return sqrtf(least);
}

static bool is_free(const DsDetector *detector, const Peak *peak) { return detector->cells[peak->cell].state == FREE; }

static void accept(DsDetector *detector, Peak *peak, Found *found) {
    DsTop *top = &peak->top;
    Vector at = project(detector, top->x, top->y, top->z - 0.1f);
    top->u = at[0] * detector->step, top->v = at[1] * detector->step;
    take_region(detector, top, TRUNK_RADIUS_M);
    detector->cells[peak->cell].state = TAKEN;
    if (at[2] <= RANGE_M && found->count < DS_MAX_TOPS && nearest_m(found, top, 0) >= APART_M) found->tops[found->count++] = *top;
}

/* With no background yet, furniture is foreground too. */
static int keep_certain(DsTop *tops, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (tops[i].score >= SURE_SCORE && tops[i].z > 1.4f && !tops[i].cut) tops[kept++] = tops[i];
    return kept;
}

int ds_find_tops(DsDetector *detector, DsTop tops[]) {
    collect_points(detector);
    find_peaks(detector);
    Peak *peaks = detector->peaks, *end = peaks + detector->peak_count;
    Found found = {tops, 0};
    for (Peak *peak = peaks; peak < end; peak++) {
        if (!is_free(detector, peak)) continue;
        judge_head(detector, peak);
        if (peak->top.score >= SURE_SCORE) peak->top.body = 1, accept(detector, peak, &found);
    }
    for (;;) {
        Peak *best = NULL;
        for (Peak *peak = peaks; peak < end; peak++)
            if (peak->top.score >= HEAD_SCORE && is_free(detector, peak) && (!best || peak->top.score > best->top.score)) best = peak;
        if (!best) break;
        if (nearest_m(&found, &best->top, 1) < ARM_M) {
            judge_head(detector, best);
            best->top.score = square(best->top.score);
        }
        if (best->top.score >= HEAD_SCORE) best->top.body = 1, accept(detector, best, &found);
    }
    for (Peak *peak = peaks; peak < end; peak++) {
        if (!is_free(detector, peak)) continue;
        judge_body(detector, peak);
        peak->body.near_m = nearest_m(&found, &peak->top, 0.5f);
        if (peak->top.body > 0) peak->top.body *= ramp(peak->body.near_m, 0.35f, 0.55f);
        if (peak->body.area_m2 > 0.012f) accept(detector, peak, &found);
    }
    return detector->age_s < 0 ? keep_certain(tops, found.count) : found.count;
}

int ds_debug(DsDetector *detector, float *out) {
    memcpy(out, detector->peaks, detector->peak_count * sizeof(Peak));
    return detector->peak_count;
}
