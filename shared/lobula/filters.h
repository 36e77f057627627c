/* One row of a bank of 16-bit filters. Its sizes are constants at each call, so its loops unroll. */
#ifndef LOBULA_FILTERS_H
#define LOBULA_FILTERS_H

#include "lanes.h"

#if defined(__GNUC__)
#define LOBULA_WORD_ALIGNED __attribute__((aligned(4)))
#else
#define LOBULA_WORD_ALIGNED
#endif

#define LOBULA_GROUP 8 /* filters that share each load of the input */

#if LOBULA_PACKED
/* Adds `count` pairs of columns to a group's sums, and moves both cursors past them. */
LOBULA_INLINE void lobula_filter_pairs(int32_t *sums, const int16_t **in, const int16_t **taps, int32_t count) {
    LOBULA_UNROLL(6) for (int32_t n = 0; n < count; n++) {
        const uint32_t pair = lobula_load(*in);
        LOBULA_ADVANCE(*in, 2);
        LOBULA_UNROLL(4) for (int32_t i = 0; i < LOBULA_GROUP; i += 2) lobula_smlad_two(sums + i, pair, taps);
    }
}
#endif

/* Adds one row of a kernel to each of a group's sums, and returns the next row's taps. `taps` holds each pair of
 * columns for every filter in turn. */
LOBULA_INLINE const int16_t *lobula_filter_group(int32_t *sums, const int16_t *in, const int16_t *taps, int32_t wide) {
#if LOBULA_PACKED
    /* Fast memory is small, so unroll only a little, and by a divisor if there is one. */
    const int32_t pairs = wide / 2, step = pairs % 6 == 0 ? 6 : pairs % 5 == 0 ? 5 : 4;
    const int16_t *const end = in + wide;
    lobula_filter_pairs(sums, &in, &taps, pairs % step);
    if (pairs >= step) {
        LOBULA_UNROLL(1) do lobula_filter_pairs(sums, &in, &taps, step);
        while (in != end);
    }
    return taps;
#elif defined(__GNUC__) && defined(__SSE2__)
    /* Compilers do not find PMADDWD in the plain loop. */
#if defined(__AVX2__)
    enum { lanes = 8 };
#define LOBULA_PMADDWD __builtin_ia32_pmaddwd256
#else
    enum { lanes = 4 };
#define LOBULA_PMADDWD __builtin_ia32_pmaddwd128
#endif
    typedef int16_t halves __attribute__((vector_size(4 * lanes), may_alias, aligned(2)));
    typedef int32_t words __attribute__((vector_size(4 * lanes), may_alias, aligned(4)));
    LOBULA_UNROLL(8) for (int32_t x = 0; x < wide; x += 2) {
        int32_t pair;
        __builtin_memcpy(&pair, in + x, sizeof pair);
        for (int32_t i = 0; i < LOBULA_GROUP; i += lanes) {
            const halves weights = *(const halves *)(taps + x * LOBULA_GROUP + 2 * i);
            *(words *)(sums + i) += LOBULA_PMADDWD((halves)((words){0} + pair), weights);
        }
    }
    return taps + wide * LOBULA_GROUP;
#else
    for (int32_t x = 0; x < wide; x += 2, taps += 2 * LOBULA_GROUP)
        for (int32_t i = 0; i < LOBULA_GROUP; i++) sums[i] += in[x] * taps[2 * i] + in[x + 1] * taps[2 * i + 1];
    return taps;
#endif
}

LOBULA_INLINE void lobula_filter_row(int32_t *out, int32_t places, uint8_t *const *rows, int32_t stride,
                                     const int16_t *taps, const int32_t *bias, int32_t filters, int32_t tall,
                                     int32_t wide) {
    LOBULA_UNROLL(1) for (int32_t place = 0; place < places; place++) {
        const int16_t *next = taps;
        LOBULA_UNROLL(1) for (int32_t first = 0; first < filters; first += LOBULA_GROUP) {
            int32_t sums[LOBULA_GROUP];
            LOBULA_UNROLL(8) for (int32_t i = 0; i < LOBULA_GROUP; i++) sums[i] = bias[first + i];
            LOBULA_UNROLL(1) for (int32_t y = 0; y < tall; y++)
                next = lobula_filter_group(sums, (const int16_t *)(const void *)rows[y] + place * stride, next, wide);
            LOBULA_UNROLL(8) for (int32_t i = 0; i < LOBULA_GROUP; i++) *out++ = sums[i];
        }
    }
}

#endif
