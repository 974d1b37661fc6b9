#pragma once

/* The loops over pixels have no branches, so that the compiler vectorises them. Every clone gives the same bits. */
#if defined(__x86_64__) && defined(__gnu_linux__) && !defined(__clang__)
#define WIDE __attribute__((target_clones("avx2", "default")))
#else
#define WIDE
#endif

static inline float least(float a, float b) { return a < b ? a : b; }
static inline float most(float a, float b) { return a > b ? a : b; }
static inline float within(float value, float low, float high) { return least(most(value, low), high); }
