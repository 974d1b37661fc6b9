/* The reference for kernels_vector.h. */
#include <stdlib.h>

#include "kernels.h"

static void sample(const uint16_t *pixels, int step, uint16_t *samples, int count) {
    for (int i = 0; i < count; i++) samples[i] = pixels[i * step];
}

static int foreground(const uint16_t *samples, int stride, const uint16_t *limit, const uint16_t *nearest,
                      Tolerance surface, int blocks, uint16_t *bits) {
    int count = 0;
    for (int block = 0; block < blocks; block++) {
        bits[block] = 0;
        for (int lane = 0, i = block * BLOCK; lane < BLOCK; lane++, i++) {
            int depth = samples[i], support = -1; /* it agrees with itself */
            if (depth < nearest[lane] || depth >= limit[i]) continue;
            for (int row = -stride; row <= stride; row += stride)
                for (int j = i + row - 1; j <= i + row + 1; j++)
                    support += samples[j] < limit[j] && abs(samples[j] - depth) <= tolerance_at(surface, depth);
            bits[block] |= (support >= MIN_SUPPORT) << lane;
            count += support >= MIN_SUPPORT;
        }
    }
    return count;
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

const Kernels scalar_kernels = {sample, foreground, learn, weigh};
