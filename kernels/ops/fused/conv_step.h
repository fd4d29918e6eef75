/* A thread takes CONV_TOKENS tokens of a channel. The one with the first of them is alone in
 * reading the channel's state, so it may write the next in the same place. */
#include "kernels/ops/rows.h"

/* Number `i` of the state and then the tokens, where a short state has zeros before it. */
#define STEP_INPUT(i) \
    PICK((i) >= STEP_WINDOW - 1u, STEP_TOKEN((i) - (STEP_WINDOW - 1u)), STEP_STATE(i))
#define STEP_TOKEN(t) \
    PICK((t) < args.tokens, read_f32(input, INDEX(input, t, sequence) + channel), 0.0f)
#define STEP_STATE(i)        \
    PICK((i) >= first_known, \
         read_f32(states, args.states_at + id * args.states_s1 + kept_at + (i)), 0.0f)

KERNEL_REHEARSED(conv_step) {
    u32 runs = divide_up(args.tokens, CONV_TOKENS);
    u32 unused = STEP_WINDOW - args.window;
    EACH_ROW(row, args.channels, PORTABLE_THREADS) {
        u32 first = row % runs * CONV_TOKENS;
        u32 sequence = row / runs;
        u32 id = HAS(WITH_IDS) ? read_u32(ids, args.ids_at) : sequence;
        u32 first_known = id < args.state_count ? unused : STEP_WINDOW;
        EACH_ITEM(channel) {
            u32 kept_at = channel * (args.window - 1u) - unused;
            float taps[STEP_WINDOW];
            float signals[STEP_WINDOW - 1u + CONV_TOKENS];
            float kept[STEP_WINDOW - 1u];
            UP_TO (i, STEP_WINDOW)
                taps[i] = PICK(
                    i < unused, 0.0f,
                    read_f32(weights, args.weights_at + channel * args.weights_s1 + i - unused));
            UP_TO (i, STEP_WINDOW - 1u + CONV_TOKENS)
                signals[i] = STEP_INPUT(first + i);
            UP_TO (i, STEP_WINDOW - 1u)
                kept[i] = PICK(first == 0u, STEP_INPUT(args.tokens + i), 0.0f);
            UP_TO (t, CONV_TOKENS) {
                float sum = 0.0f;
                UP_TO (i, STEP_WINDOW)
                    sum += PICK(i < unused, 0.0f, taps[i] * signals[t + i]);
                if (first + t < args.tokens)
                    write_f32(output, INDEX(output, first + t, sequence) + channel,
                              PICK(HAS(WITH_SILU), activate(sum, false), sum));
            }
            UP_TO (i, STEP_WINDOW - 1u) {
                if (i >= PICK(first == 0u, unused, STEP_WINDOW))
                    write_f32(final_states,
                              args.final_states_at + sequence * args.final_states_s1 + kept_at + i,
                              kept[i]);
            }
        }
    }
}
