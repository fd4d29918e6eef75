/* One token of the gated delta rule, for a workgroup of PORTABLE_THREADS. STEP_LANES threads hold a
 * row of the state. The output follows from the old row's products, so that one barrier serves for
 * those and for the lengths of the key and the query. */
#include "kernels/ops/functions.h"

#define OWN_ELEMENTS (STEP_STATE_SIZE / STEP_LANES)
#define EACH_ELEMENT        \
    UP_TO (i, OWN_ELEMENTS) \
        if (i * STEP_LANES < args.size)

KERNEL_REHEARSED(delta_step) {
    if (THREADS != PORTABLE_THREADS) /* the host never runs it */
        return;
    u32 rows = args.head_size * args.heads;
    u32 each_group = PORTABLE_THREADS / STEP_LANES;
    u32 sequence = GROUP / (rows / each_group);
    u32 row = GROUP % (rows / each_group) * each_group + THREAD / STEP_LANES;
    u32 lane = THREAD % STEP_LANES;
    u32 head = row / args.head_size;
    u32 id = HAS(WITH_IDS) ? read_u32(ids, args.ids_at) : sequence;
    u32 key_at = head % args.key_heads * args.keys_s1 + sequence * args.keys_s3 + lane;
    float state[OWN_ELEMENTS];
    float key[OWN_ELEMENTS];
    float query[OWN_ELEMENTS];
    UP_TO (i, OWN_ELEMENTS)
        state[i] = key[i] = query[i] = 0.0f;
    EACH_ELEMENT {
        key[i] = read_f32(keys, args.keys_at + key_at + i * STEP_LANES);
        query[i] = read_f32(queries, args.queries_at + key_at + i * STEP_LANES);
    }
    float gate = read_f32(gates, args.gates_at + sequence * args.heads + head);
    float rate = HAS(WITH_SOFTPLUS) ? read_f32(rates, args.rates_at + head) : 1.0f;
    float beta = read_f32(betas, args.betas_at + sequence * args.heads + head);
    float value = read_f32(values, args.values_at + head * args.values_s1 +
                                       sequence * args.values_s3 + row % args.head_size);
    if (id < args.state_count) {
        EACH_ELEMENT
        state[i] = read_f32(states, args.states_at + id * args.states_s1 + row * args.size + lane +
                                        i * STEP_LANES);
    }

    float dots[5];
    UP_TO (d, 5u)
        dots[d] = 0.0f;
    UP_TO (i, OWN_ELEMENTS) {
        dots[0] += state[i] * key[i];
        dots[1] += state[i] * query[i];
        dots[2] += key[i] * query[i];
        dots[3] += key[i] * key[i];
        dots[4] += query[i] * query[i];
    }
    UP_TO (d, 5u)
        shared_floats[d * PORTABLE_THREADS + THREAD] = dots[d];
    group_barrier();
    UP_TO (d, 5u) {
        dots[d] = 0.0f;
        UP_TO (quad, STEP_LANES / 4u) {
            float parts[4];
            READ_SHARED_FOUR(parts, 0u, d * PORTABLE_THREADS + THREAD - lane + quad * 4u)
            dots[d] += (parts[0] + parts[1]) + (parts[2] + parts[3]);
        }
    }

    float key_factor = HAS(WITH_UNIT_KEYS) ? length_factor(dots[3], args.epsilon) : 1.0f;
    float query_factor = HAS(WITH_UNIT_KEYS) ? length_factor(dots[4], args.epsilon) : 1.0f;
    float decay = float_exp(HAS(WITH_SOFTPLUS) ? softplus(gate) * rate : gate);
    float amount = (value - decay * dots[0] * key_factor) *
                   (HAS(WITH_LOGISTIC) ? logistic(beta) : beta) * key_factor;
    EACH_ELEMENT
    write_f32(final_states,
              args.final_states_at + sequence * args.final_states_s1 + row * args.size + lane +
                  i * STEP_LANES,
              state[i] * decay + amount * key[i]);
    if (lane == 0u)
        write_f32(output, args.output_at + sequence * args.output_s3 + row,
                  (decay * dots[1] + amount * dots[2]) * query_factor * args.scale);
}
