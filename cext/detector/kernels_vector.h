/* The vector twins of kernels_scalar.c, written once for AVX2 and NEON. The including file supplies LANES, the type
 * Lanes, and minimum, reduce (saturating), distance, average (rounding up), multiply_high, any, lane_bits, gather,
 * and shuffled, for the type Bytes.
 * For the network it supplies the types Sums, of 32 bits for each lane, and Weights, of a pair of inputs for each lane;
 * load_sums and load_weights; add_products, of four inputs; and narrowed, which shifts sums and keeps them in limits. */
#include <string.h>

static inline Lanes load(const uint16_t *from) {
    Lanes lanes;
    memcpy(&lanes, from, sizeof lanes);
    return lanes;
}

static inline void store(uint16_t *to, Lanes lanes) { memcpy(to, &lanes, sizeof lanes); }
static inline Lanes all(uint16_t value) { return (Lanes){0} + value; }
static inline Lanes at_most(Lanes a, Lanes b) { return (Lanes)(a <= b); }
static inline Lanes is_zero(Lanes a) { return (Lanes)(a == 0); }
static inline Lanes choose(Lanes mask, Lanes yes, Lanes no) { return (mask & yes) | (~mask & no); }

static inline Lanes tolerances_at(Tolerance tolerance, Lanes depth) {
    return tolerance.base + multiply_high(depth, all(tolerance.slope));
}

static inline __attribute__((always_inline)) void sample_by(const uint16_t *pixels, int step, uint16_t *samples,
                                                            int count) {
    ptrdiff_t last = count - LANES; /* which may overlap the one before */
    for (ptrdiff_t first = 0; first < last; first += LANES) store(samples + first, gather(pixels + first * step, step));
    store(samples + last, gather(pixels + last * step, step));
}

static void sample(const uint16_t *pixels, int step, uint16_t *samples, int count) {
    /* A constant step lets the compiler work out the shuffles. */
    switch (count < LANES ? 0 : step) {
    case 1: sample_by(pixels, 1, samples, count); break;
    case 2: sample_by(pixels, 2, samples, count); break;
    case 3: sample_by(pixels, 3, samples, count); break;
    case 4: sample_by(pixels, 4, samples, count); break;
    case 5: sample_by(pixels, 5, samples, count); break;
    case 6: sample_by(pixels, 6, samples, count); break;
    default: scalar_kernels.sample(pixels, step, samples, count);
    }
}

typedef uint16_t Eight __attribute__((vector_size(16)));

/* Appends the `chosen` ones of the eight samples from `column` on, and returns how many those are. */
static inline int pack(const uint16_t *samples, int row, int column, unsigned chosen, Listing into, int at) {
    Bytes shuffle, depths;
    memcpy(&shuffle, packing_shuffles[chosen], sizeof shuffle);
    memcpy(&depths, samples + column, sizeof depths);
    depths = shuffled(depths, shuffle);
    Eight rows = (Eight){0} + (uint16_t)row, columns = ((Eight)shuffle >> 9) + (uint16_t)column;
    memcpy(into.rows + at, &rows, sizeof rows);
    memcpy(into.columns + at, &columns, sizeof columns);
    memcpy(into.depths + at, &depths, sizeof depths);
    return __builtin_popcount(chosen);
}

static int list(const uint16_t *foreground, int stride, int row, int count, const uint16_t *nearest, Tolerance surface,
                Listing into) {
    int listed = 0;
    for (int i = 0; i < count; i += LANES) {
        while (!any(load(foreground + i))) /* a tight loop, since most of a picture is background */
            if ((i += LANES) >= count) return listed;
        Lanes depth = load(foreground + i), wanted = at_most(load(nearest + (unsigned)i % BLOCK), depth);
        if (!any(wanted)) continue;
        Lanes tolerance = tolerances_at(surface, depth), support = all(0);
        const uint16_t *above = foreground + i - stride;
        for (int down = 0; down < 3; down++, above += stride)
            for (int aside = -1; aside <= 1; aside++)
                if (down != 1 || aside) support -= at_most(distance(load(above + aside), depth), tolerance);
        unsigned chosen = lane_bits(wanted & at_most(all(MIN_SUPPORT), support));
        for (int lane = 0; lane < LANES; lane += 8)
            listed += pack(foreground, row, i + lane, chosen >> lane & UINT8_MAX, into, listed);
    }
    return listed;
}

static void learn(BackgroundRow row, Learning learning, int count) {
    for (int i = 0; i < count; i += LANES) {
        Lanes seen = load(row.samples + i), background = load(row.background + i), held = load(row.held + i);
        Lanes evidence = load(row.evidence + i), rival = load(row.rival + i);
        Lanes blank = is_zero(seen), depth = minimum(seen | blank, load(row.horizon + i));
        if (!any((depth ^ background) | evidence)) continue; /* as all over the floor: nothing would change */
        Lanes margin = tolerances_at(learning.margin, depth);
        Lanes weight = choose(at_most(depth, background), all(learning.nearer), all(learning.farther));
        weight = choose(blank, all(learning.blank) & is_zero(held), weight & at_most(minimum(background, held), depth));

        Lanes agrees = at_most(distance(depth, background), margin);
        Lanes backs_rival = ~agrees & at_most(distance(depth, rival), margin);
        Lanes fades = agrees | (~backs_rival & blank & ~is_zero(evidence));
        Lanes faded = reduce(evidence, choose(blank, all(learning.nearer / BLANK_FADES), all(learning.farther)));
        evidence = choose(fades, faded, (evidence & backs_rival) + weight);
        Lanes convinced = at_most(all(CONVINCED), evidence);
        background =
            choose(agrees & ~blank & ~is_zero(weight), average(background, average(background, depth)), background);
        background = choose(convinced, depth, background);

        store(row.rival + i, choose(fades | backs_rival, rival, depth));
        store(row.evidence + i, evidence & ~convinced);
        store(row.background + i, background);
        store(row.limit + i, reduce(background, tolerances_at(learning.margin, background)));
    }
}

enum { GROUPS_AT_ONCE = 4 };

/* Works on LANES outputs of each of `groups` groups at once, so that all the sums stay in registers. */
static inline __attribute__((always_inline)) void weigh_by(Layer layer, const int16_t *inputs, int16_t *outputs,
                                                           int groups) {
    ptrdiff_t pitch = 2 * layer.outputs; /* from the weights of one pair of inputs to those of the next */
    for (int group = 0; group < layer.groups; group += groups, inputs += groups * layer.inputs)
        for (int output = 0; output < layer.outputs; output += LANES) {
            Sums sums[GROUPS_AT_ONCE];
            for (int k = 0; k < groups; k++) sums[k] = load_sums(layer.biases + (group + k) * layer.outputs + output);
            const int16_t *weights = layer.weights + 2 * output;
            for (ptrdiff_t i = 0; i < layer.inputs; i += 4, weights += 2 * pitch) {
                Weights first = load_weights(weights), second = load_weights(weights + pitch);
                for (int k = 0; k < groups; k++)
                    sums[k] = add_products(sums[k], inputs + k * layer.inputs + i, first, second);
            }
            for (int k = 0; k < groups; k++)
                store((uint16_t *)outputs + (group + k) * layer.outputs + output,
                      narrowed(sums[k], layer.shift, layer.least, MOST_VALUE));
        }
}

static void weigh(const Layer *layer, const int16_t *inputs, int16_t *outputs) {
    if (layer->groups % GROUPS_AT_ONCE == 0)
        weigh_by(*layer, inputs, outputs, GROUPS_AT_ONCE);
    else
        weigh_by(*layer, inputs, outputs, 1);
}
