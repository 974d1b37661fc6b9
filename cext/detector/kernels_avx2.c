#include "kernels.h"

#ifdef __x86_64__
#pragma GCC target("avx2")
#include <immintrin.h>

enum { LANES = 16 };
typedef uint16_t Lanes __attribute__((vector_size(32)));

static inline Lanes minimum(Lanes a, Lanes b) { return (Lanes)_mm256_min_epu16((__m256i)a, (__m256i)b); }
static inline Lanes reduce(Lanes a, Lanes b) { return (Lanes)_mm256_subs_epu16((__m256i)a, (__m256i)b); }
static inline Lanes distance(Lanes a, Lanes b) { return reduce(a, b) | reduce(b, a); }
static inline Lanes average(Lanes a, Lanes b) { return (Lanes)_mm256_avg_epu16((__m256i)a, (__m256i)b); }
static inline Lanes multiply_high(Lanes a, Lanes b) { return (Lanes)_mm256_mulhi_epu16((__m256i)a, (__m256i)b); }

static inline unsigned lane_bits(Lanes mask) {
    __m256i both = (__m256i)mask;
    return _mm_movemask_epi8(_mm_packs_epi16(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1)));
}

/* Each half picks its eight samples out of `step` runs of eight pixels. */
static inline __attribute__((always_inline)) Lanes gather(const uint16_t *pixels, int step) {
    const Lanes lane = {0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7};
    Lanes picked = {0};
    for (int run = 0; run < step; run++) {
        Lanes source = lane * (uint16_t)step - (uint16_t)(8 * run);
        Lanes bytes = (source * 0x0202 + 0x0100) | (Lanes)(source > 7);
        __m256i runs =
            _mm256_loadu2_m128i((const __m128i_u *)(pixels + 8 * (step + run)), (const __m128i_u *)(pixels + 8 * run));
        picked |= (Lanes)_mm256_shuffle_epi8(runs, (__m256i)bytes);
    }
    return picked;
}

#include "kernels_vector.h"

const Kernels avx2_kernels = {sample, foreground, learn, weigh};
#endif
