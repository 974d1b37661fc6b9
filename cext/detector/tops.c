/* From candidates to one top for each person or thing. A verdict is costly, so a candidate that carries on from the
 * frame before keeps its verdict for a while, and for longer each time that the verdict is confirmed. */
#include <string.h>

#include "detector.h"

/* A candidate carries on from one that is this near where it was heading, and about as high. */
#define STRAYS_M 0.08f
#define STRAYS_M_S 0.4f   /* more, for each second between the frames */
#define WALKS_M_S 1.6f    /* or this much more, while its heading is not known */
#define RISES_M 0.08f

/* How long a verdict serves. Longer is cheaper, but a wrong one then lasts longer too. */
#define FIRST_GOOD_FOR_S 0.06f
#define LONGER_BY 3.0f        /* each time that it is confirmed */
#define HEAD_GOOD_FOR_S 3.0f  /* at most, for a person's head */
#define OTHER_GOOD_FOR_S 0.45f /* and for anything else, whose shape changes as it moves */
#define SURE_BODY 0.85f       /* a verdict this far from 0 confirms one like it */
#define SHORTEST_FRAME_S 0.01f

#define MAY_BE_SOMEONE (-0.5f) /* a top with a better verdict is moved to where its owner's head would be */
#define OWN_HEAD_M 0.22f       /* a top that is farther from there is not that head, whatever its shape */

/* Two tops are one person's if they are this near. */
#define HEADS_APART_M 0.16f
#define BODIES_APART_M 0.2f
#define APART_PER_DOUBT 1.0f /* and more, for each metre of doubt about the worse one's place */
#define THINGS_APART_M 0.3f

/* A head's score is lowered if its verdict is worse than the second of these, and to 0 at the first. */
#define NO_TRUST_BODY (-0.2f)
#define FULL_TRUST_BODY 0.4f
/* A far or noisy head half fails the tests, so a better verdict still raises its score, by up to this much again. */
#define RAISED_FROM_BODY 0.5f
#define RAISED_FULLY_BODY 0.9f
#define MOST_RAISED 1.5f
#define LOWEST_CUT_HEAD_M 1.4f /* a lower top that the picture cuts off is a hip, or the corner of a door */
#define LOWEST_UNLEARNT_M 1.4f /* until there is a background, furniture is foreground too, so only adults count */
#define EYES_BELOW_M 0.1f      /* the top */

/* Clutter must cost little more than any other frame. Heads are not limited. */
enum { MOST_VERDICTS = 16, MOST_THINGS = 12 };

_Static_assert(sizeof(DsTop) == 32 && offsetof(DsTop, cut) == 7 * sizeof(float), "native.py reads it as 7f?3x");

static Known *find_earlier(DsDetector *detector, const DsTop *top) {
    for (Known *it = detector->known; it < detector->known + detector->known_count; it++) {
        DsTop expected = {.x = it->top.x + it->step_x_m, .y = it->top.y + it->step_y_m};
        float reach_m = STRAYS_M + (it->has_stepped ? STRAYS_M_S : WALKS_M_S) * detector->interval_s;
        if (!it->is_continued && fabsf(it->top.z - top->z) < RISES_M && is_within(&expected, top, reach_m)) {
            it->is_continued = true;
            return it;
        }
    }
    return NULL;
}

static bool is_still_good(const Known *now, const Known *earlier) {
    bool looks_alike = is_head(&now->top) == is_head(&earlier->top) && now->top.cut == earlier->top.cut;
    return looks_alike && now->age_s < now->good_for_s;
}

static void judge(const DsDetector *detector, const Peak *peak, Known *known) {
    float body_before = known->verdict.body;
    known->verdict = weigh_shape(detector, peak);
    known->age_s = 0;
    float body = known->verdict.body;
    bool is_confirmed = smaller(body, body_before) > SURE_BODY || larger(body, body_before) < -SURE_BODY;
    float longest_s = body > 0 && is_head(&peak->top) ? HEAD_GOOD_FOR_S : OTHER_GOOD_FOR_S;
    float longer_s = LONGER_BY * larger(known->good_for_s, detector->interval_s);
    known->good_for_s = is_confirmed ? smaller(longer_s, longest_s) : FIRST_GOOD_FOR_S;
}

/* Leaves the candidates, with their verdicts, in `known`. */
static void give_verdicts(DsDetector *detector) {
    Known all[DS_MAX_TOPS];
    int count = 0, verdicts_left = MOST_VERDICTS;
    for (const Peak *peak = detector->found; peak < detector->found + detector->found_count; peak++) {
        const Known *earlier = find_earlier(detector, &peak->top);
        Known now = {.top = peak->top};
        if (earlier)
            now = (Known){
                .top = peak->top,
                .verdict = earlier->verdict,
                .step_x_m = peak->top.x - earlier->top.x,
                .step_y_m = peak->top.y - earlier->top.y,
                .has_stepped = true,
                .age_s = earlier->age_s + larger(detector->interval_s, SHORTEST_FRAME_S),
                .good_for_s = earlier->good_for_s,
            };
        bool is_due = !earlier || !is_still_good(&now, earlier);
        if (is_due && (is_head(&now.top) || verdicts_left-- > 0))
            judge(detector, peak, &now);
        else if (!earlier)
            continue;
        all[count++] = now;
    }
    memcpy(detector->known, all, count * sizeof *all);
    detector->known_count = count;
}

static DsTop finished(const DsDetector *detector, const Known *known) {
    DsTop top = known->top;
    Verdict verdict = known->verdict;
    Vector at = project(detector, top.x, top.y, top.z - EYES_BELOW_M);
    top.u = at[0] * detector->step;
    top.v = at[1] * detector->step;
    top.body = verdict.body;
    float trust = ramp(top.body, NO_TRUST_BODY, FULL_TRUST_BODY) +
                  MOST_RAISED * ramp(top.body, RAISED_FROM_BODY, RAISED_FULLY_BODY);
    bool is_elsewhere = square(verdict.x_m) + square(verdict.y_m) + square(verdict.z_m) > square(OWN_HEAD_M);
    bool is_low_and_cut = top.cut && stature_of(detector, &top) < LOWEST_CUT_HEAD_M;
    top.score = is_elsewhere || is_low_and_cut ? 0 : smaller(top.score * trust, 1);
    if (top.body > MAY_BE_SOMEONE) {
        top.x += verdict.x_m;
        top.y += verdict.y_m;
        top.z += is_head(&top) && !top.cut ? 0 : verdict.z_m;
    }
    top.z = stature_of(detector, &top);
    return top;
}

/* Of two tops that are one person's, the one with the higher rank stays. */
static float rank(const DsTop *top) { return top->body + top->score; }

static bool repeats(const DsTop *kept, int count, const DsTop *top, float doubt_m) {
    float apart_m = is_head(top) ? HEADS_APART_M : BODIES_APART_M + APART_PER_DOUBT * doubt_m;
    if (top->body <= MAY_BE_SOMEONE) apart_m = THINGS_APART_M;
    for (const DsTop *other = kept; other < kept + count; other++)
        if (is_within(other, top, apart_m)) return true;
    return false;
}

int ds_find_tops(DsDetector *detector, DsTop tops[]) {
    find_candidates(detector);
    give_verdicts(detector);
    struct {
        DsTop top;
        float doubt_m;
    } ranked[DS_MAX_TOPS];
    for (int i = 0; i < detector->known_count; i++) {
        DsTop top = finished(detector, detector->known + i);
        int at = i;
        for (; at && rank(&ranked[at - 1].top) < rank(&top); at--) ranked[at] = ranked[at - 1];
        ranked[at].top = top;
        ranked[at].doubt_m = detector->known[i].verdict.doubt_m;
    }
    int count = 0, things = 0;
    for (int i = 0; i < detector->known_count; i++) {
        const DsTop *top = &ranked[i].top;
        bool is_adults_head = top->score >= SURE_SCORE && top->z > LOWEST_UNLEARNT_M && !top->cut;
        if ((detector->age_s < 0 && !is_adults_head) || repeats(tops, count, top, ranked[i].doubt_m)) continue;
        if (top->body > MAY_BE_SOMEONE || things++ < MOST_THINGS) tops[count++] = *top;
    }
    return count;
}

int ds_pick_heads(const DsTop *tops, int count, DsTop heads[]) {
    int picked = 0;
    for (const DsTop *top = tops; top < tops + count; top++)
        if (is_head(top)) heads[picked++] = *top;
    return picked;
}
