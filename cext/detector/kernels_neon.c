#include "kernels.h"

#ifdef __aarch64__
#include <arm_neon.h>

enum { LANES = 8 };
typedef uint16x8_t Lanes;

static inline Lanes minimum(Lanes a, Lanes b) { return vminq_u16(a, b); }
static inline Lanes reduce(Lanes a, Lanes b) { return vqsubq_u16(a, b); }
static inline Lanes distance(Lanes a, Lanes b) { return vabdq_u16(a, b); }
static inline Lanes average(Lanes a, Lanes b) { return vrhaddq_u16(a, b); }
static inline unsigned lane_bits(Lanes mask) { return vaddvq_u16(mask & (Lanes){1, 2, 4, 8, 16, 32, 64, 128}); }

static inline bool any(Lanes a) { return vget_lane_u64((uint64x1_t)vqmovn_u16(a), 0); }

typedef uint8x16_t Bytes;
static inline Bytes shuffled(Bytes bytes, Bytes order) { return vqtbl1q_u8(bytes, order); }

static inline Lanes multiply_high(Lanes a, Lanes b) {
    return vuzp2q_u16((Lanes)vmull_u16(vget_low_u16(a), vget_low_u16(b)), (Lanes)vmull_high_u16(a, b));
}

static inline __attribute__((always_inline)) Lanes gather(const uint16_t *pixels, int step) {
    if (step == 1) return vld1q_u16(pixels);
    if (step == 2) return vld2q_u16(pixels).val[0];
    if (step == 3) return vld3q_u16(pixels).val[0];
    if (step == 4) return vld4q_u16(pixels).val[0];
    if (step == 6) return vuzp1q_u16(vld3q_u16(pixels).val[0], vld3q_u16(pixels + 24).val[0]);
    /* That leaves a step of 5: the first half from pixels 0 to 15, and the second from 20 to 35. */
    const uint8x8_t bytes = {0, 1, 10, 11, 20, 21, 30, 31};
    return (Lanes)vcombine_u8(vqtbl2_u8(vld1q_u8_x2((const uint8_t *)pixels), bytes),
                              vqtbl2_u8(vld1q_u8_x2((const uint8_t *)(pixels + 20)), bytes));
}

typedef struct {
    int32x4_t low, high;
} Sums;

typedef int16x8x2_t Weights;

static inline Sums load_sums(const int32_t *from) { return (Sums){vld1q_s32(from), vld1q_s32(from + 4)}; }
static inline Weights load_weights(const int16_t *from) { return vld2q_s16(from); }

/* A macro, since the lane must be a constant. */
#define ADD_INPUT(sums, weights, inputs, lane)                       \
    (Sums) {                                                         \
        vmlal_lane_s16((sums).low, vget_low_s16(weights), inputs, lane), \
            vmlal_high_lane_s16((sums).high, weights, inputs, lane)  \
    }

static inline Sums add_products(Sums sums, const int16_t *inputs, Weights first, Weights second) {
    int16x4_t four = vld1_s16(inputs);
    sums = ADD_INPUT(sums, first.val[0], four, 0);
    sums = ADD_INPUT(sums, first.val[1], four, 1);
    sums = ADD_INPUT(sums, second.val[0], four, 2);
    return ADD_INPUT(sums, second.val[1], four, 3);
}

static inline Lanes narrowed(Sums sums, int shift, int least, int most) {
    int16x8_t both = vqmovn_high_s32(vqmovn_s32(sums.low >> shift), sums.high >> shift);
    return (Lanes)vminq_s16(vmaxq_s16(both, vdupq_n_s16(least)), vdupq_n_s16(most));
}

#include "kernels_vector.h"

const Kernels neon_kernels = {sample, list, learn, weigh};
#endif
