/* The per-sample work. Every set of kernels gives the same bits as the scalar one. */
#pragma once
#include "api.h"

enum {
    BLOCK = 16,       /* rows are padded to whole blocks */
    MIN_SUPPORT = 4,  /* foreground neighbours of 8; a sample with fewer is a flying pixel or a speck */
    CONVINCED = 4096, /* the weight of evidence at which a rival becomes the background */
    BLANK_FADES = 8,  /* no reading takes from that evidence, this many times more slowly than a nearer one adds */
};

/* base + depth * slope / 65536, in depth units */
typedef struct {
    uint16_t base, slope;
} Tolerance;

static inline int tolerance_at(Tolerance tolerance, int depth) {
    return tolerance.base + (int)((unsigned)depth * tolerance.slope >> 16);
}

/* What one look at a row adds to the evidence for a rival that is nearer, farther, or no reading. */
typedef struct {
    Tolerance margin;
    uint16_t nearer, farther, blank;
} Learning;

typedef struct {
    const uint16_t *samples, *horizon;
    const uint16_t *held; /* nothing nearer than this is learnt */
    uint16_t *background, *limit, *rival, *evidence;
} BackgroundRow;

typedef struct {
    uint16_t *rows, *columns, *depths;
} Listing;

/* For each choice among eight lanes of 16 bits, the shuffle of bytes that moves the chosen ones to the front. */
extern uint8_t packing_shuffles[256][16];

/* A layer of the network, in whole numbers. The same weights turn each group of inputs into a group of outputs. */
enum { MOST_VALUE = 4095 /* of an output, so that the next layer's sums fit into 32 bits */ };
typedef struct {
    int groups, inputs, outputs; /* `outputs` is a multiple of BLOCK; `inputs` is one of 4, or one less than that */
    int shift;                   /* from a sum to an output */
    int least;                   /* of an output */
    const int16_t *weights;      /* by pair of inputs, then by output, then for each of the pair */
    const int32_t *biases;       /* by group, then by output */
} Layer;

typedef struct {
    /* Copies every `step`th pixel of a row, and reads none from `count * step` on. */
    void (*sample)(const uint16_t *pixels, int step, uint16_t *samples, int count);
    /* Lists those of a row's first `count` samples that are at least `nearest[i % BLOCK]` away, and no flying pixels.
     * Returns how many. `foreground` has 0 for the background. It may write `count` items, rounded up to a BLOCK. */
    int (*list)(const uint16_t *foreground, int stride, int row, int count, const uint16_t *nearest, Tolerance surface,
                Listing into);
    void (*learn)(BackgroundRow row, Learning learning, int count);
    void (*weigh)(const Layer *layer, const int16_t *inputs, int16_t *outputs);
} Kernels;

extern const Kernels scalar_kernels, avx2_kernels, neon_kernels;
