/* From peaks to the tops that are worth a verdict. Sure heads take their cells first, then twins, doubtful heads and
 * the rest, so that a raised hand, a shoulder or a bag is tested without the body that it belongs to. */
#include "detector.h"

#define LEAST_AREA_M2 0.012f /* anything less is noise */

/* The flat top of a cabinet has dozens of peaks, and one look at it will do. */
#define FLAT_RING_PER_CAP 0.6f
#define SAME_SURFACE_M 0.28f
#define SAME_LEVEL_M 0.08f

/* Two heads that are side by side and of like height spoil each other's outline, so they are tested again as twins.
 * That is done only in a crowd: on their own, two such lumps are more often one head and its rucksack. */
#define CROWD_M 0.9f
#define BODY_M 0.35f /* two lumps so near a higher head are its own shoulder and back */
#define LOWEST_TWIN_M 1.3f
#define NEAREST_TWIN_M 0.15f
#define FARTHEST_TWIN_M 0.36f
#define TWINS_DIFFER_M 0.2f    /* in height */
#define SECOND_TWIN_SCORE 0.3f /* the first must be a head */

/* A frame that is all clutter must cost little more than any other, so each pass stops at a limit of effort, which is
 * more than carts and doors need. Every head earns more, so that a crowd is never cut short. */
enum { EFFORT_PER_PASS = 7000, EFFORT_PER_HEAD = 1500 };

static bool is_free(const DsDetector *detector, const Peak *peak) {
    return detector->plan[detector->cells[peak->cell].place];
}

static void accept(DsDetector *detector, const Peak *peak, const Region *region) {
    detector->plan[detector->cells[peak->cell].place] = 0;
    bool is_large = take_region(detector, &peak->top, region) >= LEAST_AREA_M2;
    if (is_large && peak->measures.depth_m <= detector->range_m && detector->found_count < DS_MAX_TOPS)
        detector->found[detector->found_count++] = *peak;
}

/* Whether a top has been found within `distance_m` of this one, and at least `higher_m` above it. */
static bool is_beside_a_top(const DsDetector *detector, const DsTop *top, float distance_m, float higher_m) {
    for (const Peak *other = detector->found; other < detector->found + detector->found_count; other++)
        if (other->top.z > top->z + higher_m && is_within(&other->top, top, distance_m)) return true;
    return false;
}

static bool is_on_known_surface(const DsDetector *detector, const Peak *peak) {
    DsTop summit = summit_of(detector, peak);
    for (const Peak *other = detector->peaks; other < peak; other++)
        if (other->measures.ring_m2 > FLAT_RING_PER_CAP * other->measures.cap_m2 &&
            other->top.z - summit.z < SAME_LEVEL_M && is_within(&other->top, &summit, SAME_SURFACE_M))
            return true;
    return false;
}

/* The nearest free peak that could be a head beside this one's. */
static Peak *twin_of(DsDetector *detector, const Peak *peak) {
    Peak *twin = NULL;
    float least = square(FARTHEST_TWIN_M);
    for (Peak *other = detector->peaks; other < detector->peaks + detector->peak_count; other++) {
        Vector offset = detector->cells[other->cell].top - detector->cells[peak->cell].top;
        float squared = square(offset[0]) + square(offset[1]);
        bool fits = fabsf(offset[2]) < TWINS_DIFFER_M && squared > square(NEAREST_TWIN_M) && squared < least;
        if (!fits || !is_free(detector, other)) continue;
        twin = other;
        least = squared;
    }
    return twin;
}

static void accept_if_twins(DsDetector *detector, Peak *peak) {
    DsTop summit = summit_of(detector, peak);
    if (stature_of(detector, &summit) < LOWEST_TWIN_M || !is_beside_a_top(detector, &summit, CROWD_M, -TALLEST_M))
        return;
    Peak *twin = twin_of(detector, peak);
    if (!twin) return;
    DsTop other = summit_of(detector, twin);
    if (is_beside_a_top(detector, &summit, BODY_M, CAP_M) && is_beside_a_top(detector, &other, BODY_M, CAP_M)) return;
    Peak first = *peak, second = *twin;
    Region first_side, second_side;
    judge_head(detector, &first, twin, &first_side);
    if (first.top.score < HEAD_SCORE) return;
    judge_head(detector, &second, peak, &second_side);
    if (second.top.score < SECOND_TWIN_SCORE) return;
    accept(detector, &first, &first_side);
    accept(detector, &second, &second_side);
}

static Peak *best_free_head(DsDetector *detector) {
    Peak *best = NULL;
    for (Peak *peak = detector->peaks; peak < detector->peaks + detector->peak_count; peak++)
        if (peak->top.score >= HEAD_SCORE && is_free(detector, peak) && (!best || peak->top.score > best->top.score))
            best = peak;
    return best;
}

/* Leaves them in `found`. */
void find_candidates(DsDetector *detector) {
    collect_points(detector);
    find_peaks(detector);
    Peak *peaks = detector->peaks, *end = peaks + detector->peak_count;
    Region region;
    detector->effort = detector->found_count = 0;
    for (Peak *peak = peaks; peak < end; peak++) {
        if (detector->effort >= EFFORT_PER_PASS + EFFORT_PER_HEAD * detector->found_count) break;
        if (!is_free(detector, peak) || is_on_known_surface(detector, peak)) continue;
        judge_head(detector, peak, NULL, &region);
        if (peak->top.score >= SURE_SCORE) accept(detector, peak, &region);
    }
    int enough = detector->effort + EFFORT_PER_HEAD * detector->found_count;
    for (Peak *peak = peaks; peak < end && detector->effort < enough; peak++)
        if (is_free(detector, peak)) accept_if_twins(detector, peak);
    enough = detector->effort + EFFORT_PER_PASS + EFFORT_PER_HEAD * detector->found_count / 2;
    for (Peak *peak; detector->effort < enough && (peak = best_free_head(detector));) {
        gather_region(detector, &peak->top, &region);
        accept(detector, peak, &region);
    }
    for (Peak *peak = peaks; peak < end && detector->effort < enough; peak++) {
        if (!is_free(detector, peak)) continue;
        if (peak->top.z)
            gather_region(detector, &peak->top, &region);
        else /* the first pass did not test it */
            judge_head(detector, peak, NULL, &region);
        accept(detector, peak, &region);
    }
}
