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

static inline bool any(Lanes a) { return !_mm256_testz_si256((__m256i)a, (__m256i)a); }

typedef __m128i Bytes;
static inline Bytes shuffled(Bytes bytes, Bytes order) { return _mm_shuffle_epi8(bytes, order); }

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

typedef struct {
    __m256i low, high;
} Sums, Weights;

static inline Weights load_weights(const void *from) {
    return (Weights){_mm256_loadu_si256(from), _mm256_loadu_si256((const __m256i_u *)from + 1)};
}

static inline Sums load_sums(const int32_t *from) { return load_weights(from); }

static inline Sums add_pair(Sums sums, const int16_t *inputs, Weights weights) {
    int32_t both;
    __builtin_memcpy(&both, inputs, sizeof both);
    __m256i pair = _mm256_set1_epi32(both);
    return (Sums){_mm256_add_epi32(sums.low, _mm256_madd_epi16(pair, weights.low)),
                  _mm256_add_epi32(sums.high, _mm256_madd_epi16(pair, weights.high))};
}

static inline Sums add_products(Sums sums, const int16_t *inputs, Weights first, Weights second) {
    return add_pair(add_pair(sums, inputs, first), inputs + 2, second);
}

static inline Lanes narrowed(Sums sums, int shift, int least, int most) {
    __m256i both = _mm256_packs_epi32(_mm256_srai_epi32(sums.low, shift), _mm256_srai_epi32(sums.high, shift));
    both = _mm256_permute4x64_epi64(both, _MM_SHUFFLE(3, 1, 2, 0));
    return (Lanes)_mm256_min_epi16(_mm256_max_epi16(both, _mm256_set1_epi16(least)), _mm256_set1_epi16(most));
}

#include "kernels_vector.h"

const Kernels avx2_kernels = {sample, list, learn, weigh};
#endif
