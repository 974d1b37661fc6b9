/* The one-to-one choice of pairings with the most gain, by the Hungarian method. Each top has a price. A new track
 * takes the top that is worth most to it at that price, or none; if the top is taken, the cheapest chain of swaps is
 * found by Dijkstra's search, and prices rise so that nobody wants to swap back. Only listed pairings are looked at, so
 * people who are far apart cost nothing. */
#include "tracker.h"

typedef struct {
    double price;
    double loss;            /* of the cheapest chain of swaps that wants this top, in the present search */
    const DsPairing *taken; /* the pairing that has it */
    const DsPairing *wanted_by;
    int freed; /* the top that the track of `wanted_by` gives up for this one, or -1 */
    enum { UNSEEN, REACHED, SETTLED } state;
} Top;

typedef struct {
    const DsPairing *first, *end;
    Top *tops;
    int *reached;
    int reached_count;
} Search;

/* Tries each pairing of one track. `loss` is what the chain has lost if that track is left with no top. */
static void offer_tops(Search *search, const DsPairing *of_track, double loss, int freed) {
    const DsPairing *it = of_track;
    while (it > search->first && it[-1].track == of_track->track) it--;
    for (; it < search->end && it->track == of_track->track; it++) {
        Top *top = search->tops + it->top;
        double loss_with_it = loss - (it->gain - top->price);
        if (top->state == UNSEEN) search->reached[search->reached_count++] = it->top;
        if (top->state == UNSEEN || (top->state == REACHED && loss_with_it < top->loss))
            *top = (Top){top->price, loss_with_it, top->taken, it, freed, REACHED};
    }
}

static int cheapest_reached(const Search *search) {
    int best = -1;
    for (const int *index = search->reached; index < search->reached + search->reached_count; index++)
        if (search->tops[*index].state == REACHED && (best < 0 || search->tops[*index].loss < search->tops[best].loss))
            best = *index;
    return best;
}

static void add_track(Search *search, const DsPairing *of_track) {
    Top *tops = search->tops;
    double least_loss = 0; /* of a chain that is complete; at first, that in which the new track stays unpaired */
    int last = -1;         /* the top at which that chain ends */
    search->reached_count = 0;
    offer_tops(search, of_track, 0, -1);
    for (int next; (next = cheapest_reached(search)) >= 0 && tops[next].loss < least_loss;) {
        Top *top = tops + next;
        top->state = SETTLED;
        double loss = top->loss + (top->taken ? top->taken->gain - top->price : 0);
        if (loss < least_loss) {
            least_loss = loss;
            last = next;
        }
        if (top->taken) offer_tops(search, top->taken, loss, next);
    }
    for (int i = 0; i < search->reached_count; i++) {
        Top *top = tops + search->reached[i];
        if (top->state == SETTLED) top->price += most(least_loss - top->loss, 0);
        top->state = UNSEEN;
    }
    for (; last >= 0; last = tops[last].freed) tops[last].taken = tops[last].wanted_by;
}

int ds_assign(DsPairing *pairings, int count) {
    int top_count = 1;
    for (int i = 0; i < count; i++)
        if (pairings[i].top >= top_count) top_count = pairings[i].top + 1;
    Top *tops = or_abort(calloc(top_count, sizeof(Top) + sizeof(int)));
    Search search = {pairings, pairings + count, tops, (int *)(tops + top_count), 0};
    for (int i = 0; i < count; i++)
        if (!i || pairings[i].track != pairings[i - 1].track) add_track(&search, pairings + i);
    int chosen_count = 0;
    for (const DsPairing *it = pairings; it < pairings + count; it++)
        if (tops[it->top].taken == it) pairings[chosen_count++] = *it;
    free(tops);
    return chosen_count;
}
