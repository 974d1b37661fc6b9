/* Random crowds that flicker, jump and pile up, over lines that change. It prints how many people and crossings it saw,
 * and is meant to be run under the sanitizers. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "api.h"

enum { MOST_WALKERS = 60, MOST_LINES = 6 };

static float between(float low, float high) { return low + (high - low) * (float)drand48(); }

static void draw_lines(DsTracker *tracker) {
    DsLine lines[MOST_LINES];
    int count = lrand48() % (MOST_LINES + 1), key = 0;
    for (DsLine *line = lines; line < lines + count; line++) {
        *line = (DsLine){.key = key += 1 + lrand48() % 2, .point_count = 2 + lrand48() % (DS_MAX_LINE_POINTS - 1)};
        for (int i = 0; i < line->point_count; i++) line->points[i] = (DsPoint){between(-2, 2), between(-2, 2)};
    }
    ds_set_lines(tracker, lines, count);
}

static int walk(DsTop *walkers, int count, float interval_s, DsTop *tops) {
    int seen = 0;
    for (DsTop *it = walkers; it < walkers + count; it++) {
        if (!it->z || drand48() < 0.01 || fabsf(it->x) + fabsf(it->y) > 5) /* u and v hold its velocity */
            *it = (DsTop){
                between(-1.5f, 1.5f), between(-1.5f, 1.5f), between(-2, 2), between(-2, 2), between(1, 2), 1, 1, 0};
        if (drand48() < 0.1)
            *it = (DsTop){it->u, it->v, it->x, it->y, it->z, between(0, 1), between(-0.7f, 1), drand48() < 0.2};
        it->x += it->u * interval_s;
        it->y += it->v * interval_s;
        for (int copies = (drand48() < 0.8) + (drand48() < 0.05); copies--;) tops[seen++] = *it;
    }
    return seen;
}

int main(void) {
    long people = 0, crossings = 0, passings = 0;
    for (int run = 0; run < 60; run++) {
        DsTracker *tracker = ds_tracker_new(run % 2);
        const DsFindings *found = ds_findings(tracker);
        DsTop walkers[MOST_WALKERS] = {0}, tops[2 * MOST_WALKERS];
        DsMover movers[DS_MAX_MOVERS];
        double t = 0, interval_s = between(0.02f, 0.3f);
        for (int frame = 0; frame < 300; frame++) {
            if (!frame || drand48() < 0.02) draw_lines(tracker);
            if (drand48() < 0.005) ds_give_up_all(tracker);
            int count = walk(walkers, run, interval_s, tops),
                mover_count = count < DS_MAX_MOVERS ? count : DS_MAX_MOVERS;
            ds_track(tracker, tops, count, t += interval_s, interval_s);
            for (int i = 0; i < mover_count; i++) movers[i] = (DsMover){tops[i].x, tops[i].y, tops[i].z, 0.3f, 1, 1};
            passings += ds_follow_movers(tracker, movers, mover_count, tops, count);
            for (int i = 0; i < found->people.count; i++) {
                const DsPerson *person = found->people.items + i;
                if (!isfinite(person->x + person->y + person->height_m)) return puts("not a number");
                for (int k = 0; k < i; k++)
                    if (found->people.items[k].id == person->id) return puts("two people have one id");
            }
            people += found->people.count;
            crossings += found->crossings.count;
        }
        ds_tracker_free(tracker);
    }
    printf("%ld %ld %ld\n", people, crossings, passings);
}
