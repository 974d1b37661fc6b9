/* The reference for kernels_vector.h. */
#include <stdlib.h>

#include "kernels.h"

uint8_t packing_shuffles[256][16];

__attribute__((constructor)) static void make_packing_shuffles(void) {
    for (int chosen = 0; chosen < 256; chosen++)
        for (int byte = 0, packed = 0; byte < 16; byte++)
            if (chosen >> byte / 2 & 1) packing_shuffles[chosen][packed++] = byte;
}

static void sample(const uint16_t *pixels, int step, uint16_t *samples, int count) {
    for (int i = 0; i < count; i++) samples[i] = pixels[i * step];
}

static int list(const uint16_t *foreground, int stride, int row, int count, const uint16_t *nearest, Tolerance surface,
                Listing into) {
    int listed = 0;
    for (int i = 0; i < count; i++) {
        int depth = foreground[i], support = -1; /* it agrees with itself */
        if (depth < nearest[i % BLOCK]) continue;
        for (int above = i - stride; above <= i + stride; above += stride)
            for (int j = above - 1; j <= above + 1; j++)
                support += abs(foreground[j] - depth) <= tolerance_at(surface, depth);
        if (support < MIN_SUPPORT) continue;
        into.rows[listed] = row;
        into.columns[listed] = i;
        into.depths[listed++] = depth;
    }
    return listed;
}

static int reduce(int value, int by) { return value > by ? value - by : 0; }

/* Each sample has a background and one rival for it. People only make a sample nearer, so a farther rival wins
 * quickly and a nearer one slowly. */
static void learn(BackgroundRow row, Learning learning, int count) {
    for (int i = 0; i < count; i++) {
        bool blank = !row.samples[i];
        int depth = blank || row.samples[i] > row.horizon[i] ? row.horizon[i] : row.samples[i];
        int background = row.background[i], evidence = row.evidence[i], margin = tolerance_at(learning.margin, depth);
        int weight = blank ? learning.blank : depth > background ? learning.farther : learning.nearer;
        if (blank ? row.held[i] : depth < background && depth < row.held[i]) weight = 0;

        if (abs(depth - background) <= margin) {
            if (weight && !blank) background = (background + (background + depth + 1) / 2 + 1) / 2;
            evidence = reduce(evidence, blank ? learning.nearer / BLANK_FADES : learning.farther);
        } else if (abs(depth - row.rival[i]) <= margin) {
            evidence += weight;
        } else if (blank && evidence) {
            evidence = reduce(evidence, learning.nearer / BLANK_FADES);
        } else {
            row.rival[i] = depth;
            evidence = weight;
        }
        if (evidence >= CONVINCED) {
            background = depth;
            evidence = 0;
        }
        row.background[i] = background;
        row.evidence[i] = evidence;
        row.limit[i] = reduce(background, tolerance_at(learning.margin, background));
    }
}

static void weigh(const Layer *layer, const int16_t *inputs, int16_t *outputs) {
    for (int group = 0; group < layer->groups; group++, inputs += layer->inputs)
        for (int output = 0; output < layer->outputs; output++) {
            int sum = layer->biases[group * layer->outputs + output];
            for (int i = 0; i < layer->inputs; i++)
                sum += inputs[i] * layer->weights[(i / 2 * layer->outputs + output) * 2 + i % 2];
            sum >>= layer->shift;
            *outputs++ = (int16_t)(sum < layer->least ? layer->least : sum < MOST_VALUE ? sum : MOST_VALUE);
        }
}

const Kernels scalar_kernels = {sample, list, learn, weigh};
