/* From peaks to one top for each person or thing. Heads choose first, so that a raised hand, a shoulder or a bag
 * falls to the person beside it. */
#include <string.h>

#include "detector.h"

#define HEAD_SCORE 0.5f
#define PERSON_RADIUS_M 0.3f

static bool is_taken(const DsTop *tops, int count, const DsTop *top) {
    for (int i = 0; i < count; i++)
        if (square(tops[i].x - top->x) + square(tops[i].y - top->y) < square(PERSON_RADIUS_M)) return true;
    return false;
}

static void claim_round(DsDetector *detector, const DsTop *head, int owner) {
    int centre = plan_place(head->x, head->y);
    for (int row = -7; row <= 7; row++)
        for (int column = -7; column <= 7; column++) {
            int index = detector->plan[centre + row * PLAN_SIDE + column];
            if (index && row * row + column * column <= 50) detector->cells[index].owner = owner;
        }
}

static int add_top(const DsDetector *detector, const Peak *peak, DsTop *tops, int count) {
    DsTop top = peak->top;
    Vector at = project(detector, top.x, top.y, top.z - 0.1f);
    top.u = at[0] * detector->step, top.v = at[1] * detector->step;
    tops[count] = top;
    return count + (at[2] <= RANGE_M);
}

/* With no background yet, furniture is foreground too. */
static int keep_certain(DsTop *tops, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (tops[i].score > 0.8f && tops[i].z > 1.4f && !tops[i].cut) tops[kept++] = tops[i];
    return kept;
}

int ds_find_tops(DsDetector *detector, DsTop tops[]) {
    collect_points(detector);
    find_peaks(detector);
    Peak *peaks = detector->peaks, *end = peaks + detector->peak_count, *heads[MAX_PEAKS];
    int count = 0, head_count = 0;
    for (Peak *peak = peaks; peak < end; peak++) {
        judge_head(detector, peak);
        if (peak->top.score < HEAD_SCORE) continue;
        int at = head_count++;
        for (; at && heads[at - 1]->top.score + 0.5f * heads[at - 1]->top.z < peak->top.score + 0.5f * peak->top.z; at--) heads[at] = heads[at - 1];
        heads[at] = peak;
    }
    for (int i = 0; i < head_count && count < DS_MAX_TOPS; i++) {
        if (is_taken(tops, count, &heads[i]->top)) continue;
        claim_round(detector, &heads[i]->top, heads[i] - peaks + 1);
        heads[i]->top.body = 1;
        count = add_top(detector, heads[i], tops, count);
    }
    for (Peak *peak = peaks; peak < end && count < DS_MAX_TOPS; peak++) {
        if (peak->top.score >= HEAD_SCORE || detector->cells[peak->cell].owner) continue;
        judge_body(detector, peak, peak - peaks + 1);
        if (peak->body.area_m2 > 0.008f && !is_taken(tops, count, &peak->top)) count = add_top(detector, peak, tops, count);
    }
    if (detector->age_s < 0) count = keep_certain(tops, count);
    return count;
}

int ds_debug(DsDetector *detector, float *out) {
    memcpy(out, detector->peaks, detector->peak_count * sizeof(Peak));
    return detector->peak_count;
}
