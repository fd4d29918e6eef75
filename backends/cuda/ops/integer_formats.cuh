/* Dot products of 64 weights with 16-bit activations, a lane's share of a slice. kernels/formats
 * has the layouts. The activations are four chunks of 16, and each format says which. */
#pragma once

struct activation_chunk {
    uint2 values[4]; /* four activations each */
    int minus_sum;   /* of the values, negated as the weights' offsets need it */
    float scale;     /* chunks 2n and 2n + 1 of a row share one */
};

typedef activation_chunk lane_activations[4];

FORMAT_FUNCTION int dot_unsigned(u32 weights, uint2 activations, int sum) {
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(activations.x), "r"(weights));
    asm("dp2a.hi.s32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(activations.y), "r"(weights));
    return sum;
}

FORMAT_FUNCTION int dot_signed(u32 weights, uint2 activations, int sum) {
    return __dp2a_hi((int)activations.y, (int)weights,
                     __dp2a_lo((int)activations.x, (int)weights, sum));
}

/* COUNT words from a shared address whose alignment is at least ALIGNMENT, `skipped` words on. */
template <u32 ALIGNMENT, u32 COUNT>
FORMAT_FUNCTION void read_words(u32 at, u32 (&words)[COUNT], u32 skipped = 0) {
    struct alignas(ALIGNMENT < 4 ? 4 : ALIGNMENT) piece {
        u32 words[ALIGNMENT < 4 ? 1 : ALIGNMENT / 4];
    };
    constexpr u32 EACH_PIECE = sizeof(piece) / 4;
    const piece *from = shared_at<piece>((ALIGNMENT < 4 ? at & ~3u : at) + skipped * 4);
    UNROLL
    for (u32 i = 0; i < COUNT / EACH_PIECE; i++) {
        piece read = from[i];
        UNROLL
        for (u32 j = 0; j < EACH_PIECE; j++)
            words[i * EACH_PIECE + j] =
                ALIGNMENT < 4 ? __funnelshift_r(read.words[0], from[i + 1].words[0], at * 8)
                              : read.words[j];
    }
}

struct consecutive_chunks {
    static FORMAT_FUNCTION u32 chunk(u32 lane, u32 j) {
        return lane * 4 + j;
    }
};

/* Two lanes share 128 columns, taking chunks in turn. */
struct alternate_chunks {
    static FORMAT_FUNCTION u32 chunk(u32 lane, u32 j) {
        return lane / 2 * 8 + j * 2 + lane % 2;
    }
};

template <u32 BLOCK_BYTES, bool FIFTH_BIT> struct k_format : consecutive_chunks {
    static constexpr u32 WEIGHTS = 256, BYTES = BLOCK_BYTES;

    static FORMAT_FUNCTION float dot(u32 slice, u32 lane, const lane_activations &x) {
        u32 block = slice + lane / 4 * BYTES;
        u32 pair = lane % 4;
        uint4 head = *shared_at<uint4>(block);
        u32 codes[8];
        u32 fifth[8] = {};
        read_words<16>(block + BYTES - 128 + pair * 32, codes);
        if (FIFTH_BIT)
            read_words<16>(block + 16, fifth);
        int low = 0;
        int high = 0;
        UNROLL
        for (u32 i = 0; i < 8; i++) {
            u32 bits = fifth[i] >> 2 * pair;
            low = dot_unsigned((codes[i] & 0x0f0f0f0f) | (bits << 4 & 0x10101010),
                               x[i / 4].values[i % 4], low);
            /* Without a fifth bit, high nibbles stay where they are and count sixteenfold. */
            high = dot_unsigned(FIFTH_BIT ? (codes[i] >> 4 & 0x0f0f0f0f) | (bits << 3 & 0x10101010)
                                          : codes[i] & 0xf0f0f0f0,
                                x[2 + i / 4].values[i % 4], high);
        }
        /* The pair's two scales and two minimums, a byte each; see k_factor. */
        u32 bytes = pair % 2 ? 0x7632 : 0x5410;
        u32 direct = __byte_perm(head.y, head.z, bytes);
        u32 extra = __byte_perm(head.w, head.w >> 4, bytes);
        u32 factors =
            pair < 2 ? direct & 0x3f3f3f3f : (extra & 0x0f0f0f0f) | (direct >> 2 & 0x30303030);
        auto factor = [=](u32 index) { return (int)__byte_perm(factors, 0, 0x4440 + index); };
        /* At most 32 * 31 * 32767 * 63, which just fits. */
        float weighted = x[0].scale * (low * factor(0)) +
                         x[2].scale * ((FIFTH_BIT ? high : high >> 4) * factor(1));
        float offset = x[0].scale * ((x[0].minus_sum + x[1].minus_sum) * factor(2)) +
                       x[2].scale * ((x[2].minus_sum + x[3].minus_sum) * factor(3));
        return float_from_half(head.x) * weighted + float_from_half(head.x >> 16) * offset;
    }
};

typedef k_format<144, false> integer_q4_k;
typedef k_format<176, true> integer_q5_k;

/* A code goes to the top of its byte with its top bit flipped, which makes 4 * (code - 32) and
 * spares the registers that the activations' sums would take. */
struct integer_q6_k : alternate_chunks {
    static constexpr u32 WEIGHTS = 256, BYTES = 210;

    /* (bits ^ 0x88) & 0xcc in each byte. The compiler would make several instructions of these. */
    static FORMAT_FUNCTION u32 flipped_pairs(u32 bits) {
        asm("lop3.b32 %0, %0, 0x88888888, 0xcccccccc, 0x28;" : "+r"(bits));
        return bits;
    }

    /* Bits 2 to 5 of each byte from `middle`, and the rest from `ends`. */
    static FORMAT_FUNCTION u32 join_code(u32 middle, u32 ends) {
        asm("lop3.b32 %0, %0, %1, 0x3c3c3c3c, 0xe4;" : "+r"(middle) : "r"(ends));
        return middle;
    }

    static FORMAT_FUNCTION float dot(u32 slice, u32 lane, const lane_activations &x) {
        lane = pinned(lane); /* what follows from it has no registers to wait in */
        u32 block = slice + lane / 4 * BYTES;
        u32 part = lane / 2 % 2;
        u32 at = block + part * 64 + lane % 2 * 16;
        u32 low[2][4];
        u32 high[4];
        read_words<2>(at, low[0]);
        read_words<2>(at, low[1], 8);
        read_words<2>(at, high, 32 - part * 8);
        const signed char *scales = shared_at<signed char>(block + 192 + part * 8 + lane % 2);
        float total = 0;
        UNROLL
        for (u32 j = 0; j < 4; j++) {
            int sum = 0;
            UNROLL
            for (u32 i = 0; i < 4; i++) {
                u32 tops = flipped_pairs(j % 2 ? high[i] : high[i] << 2);
                u32 codes = j < 2 ? join_code(low[j % 2][i] << 2, tops << 4)
                                  : join_code(low[j % 2][i] >> 2, tops);
                sum = dot_signed(codes, x[j].values[i], sum);
            }
            total += x[j].scale * ((sum >> 2) * scales[2 * j]);
        }
        return float_from_half(*shared_at<unsigned short>(block + 208)) * total;
    }
};

/* Sixteen bytes whose low nibbles go with one chunk and high nibbles with the next. */
struct linear_nibbles {
    static FORMAT_FUNCTION int dot(const u32 (&codes)[4], const activation_chunk *x) {
        int low = 8 * (x[0].minus_sum + x[1].minus_sum);
        int high = 0;
        UNROLL
        for (u32 i = 0; i < 4; i++) {
            low = dot_unsigned(codes[i] & 0x0f0f0f0f, x[0].values[i], low);
            high = dot_unsigned(codes[i] & 0xf0f0f0f0, x[1].values[i], high);
        }
        return low + (high >> 4);
    }
};

template <u32 A, u32 B, u32 C, u32 D> struct table_nibbles {
    /* A byte permute looks up four nibbles in each half of the table, and a third picks the half.
     */
    static FORMAT_FUNCTION u32 look_up(u32 indices, u32 halves) {
        return __byte_perm(__byte_perm(A, B, indices), __byte_perm(C, D, indices), halves);
    }

    static FORMAT_FUNCTION uint2 interleave(u32 first, u32 second) {
        return {__byte_perm(first, second, 0x5410), __byte_perm(first, second, 0x7632)};
    }

    static FORMAT_FUNCTION int dot(const u32 (&codes)[4], const activation_chunk *x) {
        int sum = 0;
        UNROLL
        for (u32 i = 0; i < 4; i++) {
            u32 indices = codes[i] & 0x77777777;
            u32 halves = (codes[i] >> 1 & 0x44444444) | 0x32103210;
            /* The levels come out interleaved, so the activations are interleaved to match. */
            sum = dot_signed(look_up(indices, halves),
                             interleave(x[0].values[i].x, x[1].values[i].x), sum);
            sum = dot_signed(look_up(indices >> 16, halves >> 16),
                             interleave(x[0].values[i].y, x[1].values[i].y), sum);
        }
        return sum;
    }
};

typedef table_nibbles<IQ4_LEVELS_0, IQ4_LEVELS_1, IQ4_LEVELS_2, IQ4_LEVELS_3> iq4_nibbles;
typedef table_nibbles<FP4_LEVELS_0, FP4_LEVELS_1, FP4_LEVELS_2, FP4_LEVELS_3> fp4_nibbles;

/* Two blocks of an f16 scale and 32 nibbles. Rows are whole pairs, so a pair is aligned to 4. */
template <class Nibbles> struct scaled_nibbles : consecutive_chunks {
    static constexpr u32 WEIGHTS = 32, BYTES = 18;

    static FORMAT_FUNCTION float dot(u32 slice, u32 lane, const lane_activations &x) {
        u32 words[9];
        u32 codes[2][4];
        read_words<4>(slice + lane * 2 * BYTES, words);
        UNROLL
        for (u32 i = 0; i < 4; i++) {
            codes[0][i] = __funnelshift_r(words[i], words[i + 1], 16);
            codes[1][i] = words[5 + i];
        }
        return float_from_half(words[0]) * x[0].scale * Nibbles::dot(codes[0], &x[0]) +
               float_from_half(words[4] >> 16) * x[2].scale * Nibbles::dot(codes[1], &x[2]);
    }
};

typedef scaled_nibbles<linear_nibbles> integer_q4_0;
typedef scaled_nibbles<iq4_nibbles> integer_iq4_nl;

struct integer_q8_0 : consecutive_chunks {
    static constexpr u32 WEIGHTS = 32, BYTES = 34;

    static FORMAT_FUNCTION float dot(u32 slice, u32 lane, const lane_activations &x) {
        u32 words[17];
        read_words<4>(slice + lane * 2 * BYTES, words);
        int first = 0;
        int second = 0;
        UNROLL
        for (u32 i = 0; i < 8; i++) {
            first = dot_signed(__funnelshift_r(words[i], words[i + 1], 16), x[i / 4].values[i % 4],
                               first);
            second = dot_signed(words[9 + i], x[2 + i / 4].values[i % 4], second);
        }
        return float_from_half(words[0]) * x[0].scale * first +
               float_from_half(words[8] >> 16) * x[2].scale * second;
    }
};

struct integer_iq4_xs : consecutive_chunks {
    static constexpr u32 WEIGHTS = 256, BYTES = 136;

    static FORMAT_FUNCTION float dot(u32 slice, u32 lane, const lane_activations &x) {
        u32 block = slice + lane / 4 * BYTES;
        uint2 head = *shared_at<uint2>(block);
        float total = 0;
        UNROLL
        for (u32 j = 0; j < 2; j++) {
            u32 group = lane % 4 * 2 + j;
            u32 codes[4];
            read_words<8>(block + 8 + group * 16, codes);
            int scale = (int)(field(head.y, 4, group) | field(head.x >> 16, 2, group) << 4) - 32;
            total += x[2 * j].scale * scale * iq4_nibbles::dot(codes, &x[2 * j]);
        }
        return float_from_half(head.x) * total;
    }
};

struct integer_mxfp4 : consecutive_chunks {
    static constexpr u32 WEIGHTS = 32, BYTES = 17;

    static FORMAT_FUNCTION float dot(u32 slice, u32 lane, const lane_activations &x) {
        float total = 0;
        UNROLL
        for (u32 j = 0; j < 2; j++) {
            u32 block = slice + (lane * 2 + j) * BYTES;
            u32 codes[4];
            read_words<1>(block + 1, codes);
            total += mxfp4_scale(*shared_at<unsigned char>(block)) *
                     (x[2 * j].scale * fp4_nibbles::dot(codes, &x[2 * j]));
        }
        return total;
    }
};

struct integer_i2_s : alternate_chunks {
    static constexpr u32 WEIGHTS = 128, BYTES = 32;

    static FORMAT_FUNCTION float dot(u32 slice, u32 lane, const lane_activations &x) {
        u32 codes[4];
        read_words<16>(slice + lane * 16, codes);
        float total = 0;
        UNROLL
        for (u32 j = 0; j < 4; j++) {
            /* The codes stay where they are, and the scale makes up for it. */
            u32 shift = 6 - 2 * j;
            int sum = x[j].minus_sum * (1 << shift);
            UNROLL
            for (u32 i = 0; i < 4; i++)
                sum = dot_unsigned(codes[i] & 0x03030303u << shift, x[j].values[i], sum);
            total += x[j].scale * (1.0f / (1 << shift)) * sum;
        }
        return total;
    }
};
