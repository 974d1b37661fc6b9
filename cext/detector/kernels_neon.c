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

static inline bool any(Lanes mask) { return vget_lane_u64((uint64x1_t)vmovn_u16(mask), 0); }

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
    /* Every fifth: the first half from pixels 0 to 15, and the second from 20 to 35. */
    const uint8x8_t bytes = {0, 1, 10, 11, 20, 21, 30, 31};
    return (Lanes)vcombine_u8(vqtbl2_u8(vld1q_u8_x2((const uint8_t *)pixels), bytes),
                              vqtbl2_u8(vld1q_u8_x2((const uint8_t *)(pixels + 20)), bytes));
}

typedef struct {
    int32x4_t low, high;
} Sums;

static inline Sums add_products(Sums sums, Lanes a, Lanes b) {
    return (Sums){vmlal_s16(sums.low, vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b)),
                  vmlal_high_s16(sums.high, (int16x8_t)a, (int16x8_t)b)};
}

static inline Lanes pair_totals(Sums sums) { return (Lanes)vpaddq_s32(sums.low, sums.high); }

static inline Lanes narrowed(Lanes low, Lanes high, int least, int most) {
    int16x8_t both = vqmovn_high_s32(vqmovn_s32((int32x4_t)low), (int32x4_t)high);
    return (Lanes)vminq_s16(vmaxq_s16(both, vdupq_n_s16(least)), vdupq_n_s16(most));
}

#include "kernels_vector.h"

const Kernels neon_kernels = {sample, list, learn, weigh};
#endif
