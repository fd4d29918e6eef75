/* Rotary positions, for the kernels whose scalars have a ROTATION. Include common.h first. */
#ifndef GPUHAL_OPS_ROTATION_H
#define GPUHAL_OPS_ROTATION_H

/* A pair's angle in turns, within [-1/2, 1/2]. One float would lose the angle of a late position,
 * so the frequency is carried as the sum of two. */
FORMAT_FUNCTION float pair_turns(u32 pair, u32 position, float factor, float high, float low,
                                 float ratio_high, float ratio_low) {
    for (u32 bits = pair; bits != 0u; bits >>= 1) {
        if ((bits & 1u) != 0u) {
            low =
                product_error(high, ratio_high) + high * ratio_low + low * (ratio_high + ratio_low);
            high = rounded_product(high, ratio_high);
        }
        ratio_low =
            product_error(ratio_high, ratio_high) + ratio_low * (2.0f * ratio_high + ratio_low);
        ratio_high = rounded_product(ratio_high, ratio_high);
    }
    float frequency = high / factor;
    float rest = (high - rounded_product(frequency, factor)) - product_error(frequency, factor);
    float steps = int_to_float(position);
    float turns = rounded_product(steps, frequency);
    turns = (turns - float_round(turns)) +
            (product_error(steps, frequency) + steps * ((rest + low) / factor));
    return turns - float_round(turns);
}

/* A series, since some APIs promise only 11 bits of their own sine. */
FORMAT_FUNCTION float cosine_of_turns(float turns) {
    float x = 6.2831853072f * (0.25f - float_abs(turns - float_round(turns)));
    float square = x * x;
    float tail = 1.0f / 5040.0f - square * (1.0f / 362880.0f - square * (1.0f / 39916800.0f));
    return x * (1.0f - square * (1.0f / 6.0f - square * (1.0f / 120.0f - square * tail)));
}

FORMAT_FUNCTION float sine_of_turns(float turns) {
    return turns == 0.0f ? 0.0f : cosine_of_turns(turns - 0.25f);
}

/* Declares the pair's elements `left` and `right`, and whether it is `turning`. Pairs past the
 * rotated dimensions stand still, and the last of an odd head is one element twice. */
#define PAIR_PLACES(pair)                                \
    u32 left = 2u * (pair);                              \
    u32 right = min_u32(left + 1u, args.head_size - 1u); \
    bool turning = left < args.dimensions;               \
    left = turning && HAS(WITH_NEOX) ? (pair) : left;    \
    right = turning && HAS(WITH_NEOX) ? (pair) + args.dimensions / 2u : right;

/* What slows a pair that turns, and then its `cosine` and `sine`. */
#define PAIR_FACTOR(pair) (HAS(WITH_FACTORS) ? read_f32(factors, args.factors_at + (pair)) : 1.0f)
#define PAIR_ANGLE(pair, position, factor, high, low)                                       \
    {                                                                                       \
        float turns =                                                                       \
            pair_turns(pair, position, factor, high, low, args.ratio_high, args.ratio_low); \
        cosine = turns == 0.0f ? 1.0f : cosine_of_turns(turns);                             \
        sine = sine_of_turns(turns);                                                        \
    }

/* Declares all of those. */
#define ROTATION_OF(pair, position, high, low)        \
    PAIR_PLACES(pair)                                 \
    float cosine = 1.0f;                              \
    float sine = 0.0f;                                \
    if (turning) {                                    \
        float factor = PAIR_FACTOR(pair);             \
        PAIR_ANGLE(pair, position, factor, high, low) \
    }

#define WRITE_ROTATED(x, y, write, to, to_at)                         \
    write(to, (to_at) + left, turning ? (x)*cosine - (y)*sine : (x)); \
    write(to, (to_at) + right, turning ? (x)*sine + (y)*cosine : (y));

/* Has `read` take the pair from element `from_at` of `from`, and `write` store it rotated. */
#define ROTATE(read, from, from_at, write, to, to_at) \
    {                                                 \
        float x = read(from, (from_at) + left);       \
        float y = read(from, (from_at) + right);      \
        WRITE_ROTATED(x, y, write, to, to_at)         \
    }

#endif
