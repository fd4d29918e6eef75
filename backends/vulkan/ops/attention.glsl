// One split of what one head of one token sees. Each cluster of lanes keeps a softmax of its own
// over every so-many positions, and asks for keys and values together, so that a short context is
// one trip to memory and the clusters meet only at the end.
#include "backends/vulkan/ops/subgroups.glsl"

#include "backends/vulkan/ops/cached_chunks.glsl"
#include "kernels/ops/attention/alibi.h"
#include "kernels/ops/attention/hooks.h"

#ifdef HAS_SINKS
DECLARE_INTERFACE(attention_sinks)
READS_EARLY(sinks, uint, sinks_words)
#define SPLITS 1u
#else
DECLARE_INTERFACE(attention)
#define SPLITS args.splits
#endif
READS_QUADS(queries)
READS_EARLY(key_cache, uvec4, key_cache_quads) READS_EARLY(value_cache, uvec4, value_cache_quads)
READS_EARLY(key_cache, uint, key_cache_words) READS_EARLY(value_cache, uint, value_cache_words)
READS_WORDS(positions) READS_WORDS(sequences) READS_WORDS(bounds) READS_WORDS(mask)
DECLARE_BUFFER(output)
DEFINE_FETCH(key_cache) DEFINE_FETCH(value_cache)

const uint KEYS = VARIANT >> ATTENTION_KEY_SHIFT & 63u, VALUES = VARIANT >> ATTENTION_VALUE_SHIFT;
const bool PAGED = (VARIANT & ATTENTION_PAGED) != 0u, SLOPED = (VARIANT & ATTENTION_SLOPED) != 0u;
const bool CAPPED = (VARIANT & ATTENTION_CAPPED) != 0u;
const uint CLUSTER = VARIANT & 0xffu;
const uint CHUNKS = VARIANT >> 8 & 0xfu;
const uint CLUSTERS = THREADS / CLUSTER;
const uint DEPTH = VARIANT >> 12 & 0xfu;   // a cluster's positions in one turn
const uint MOST_CHUNKS = 8u;               // a thread

shared float subgroup_sums[ATTENTION_MOST_CHUNKS * 8u];
shared float cluster_largest[ATTENTION_MOST_CHUNKS];
shared float subgroup_totals[MOST_SUBGROUPS];

// Chunks past the head's end repeat its last, and count for nothing.
#define OWN_CHUNK(c) ((c) * CLUSTER + RANK % CLUSTER)
#define IN_HEAD(c) (OWN_CHUNK(c) < args.head_size / 8u)
#define CHUNK_TO_READ(c, size) min(OWN_CHUNK(c), (size) / 8u - 1u)
#define EACH_CHUNK(c) UNROLL for (uint c = 0u; c < CHUNKS; c++)
#define EACH_DEPTH(d) UNROLL for (uint d = 0u; d < DEPTH; d++)
#define POSITION(d) min(turn + (d) * CLUSTERS + cluster, end - 1u)

// A position's key and value. False if its page is not stored.
bool locate_rows(uint sequence, uint kv_head, uint position, out uvec2 rows) {
    rows =
        uvec2(CACHE_ROW(key_cache, kv_head, position), CACHE_ROW(value_cache, kv_head, position));
    if (!PAGED)
        return true;
    LOCATE_PAGE(mask, position);
    rows = uvec2(PAGED_ROW(key_cache, kv_head), PAGED_ROW(value_cache, kv_head));
    return is_stored;
}

mat2x4 sums[MOST_CHUNKS];

// Measures every cluster's softmax from the largest score, and adds up each subgroup's.
float join_clusters(float own_largest, float total) {
    if (RANK % CLUSTER == 0u)
        cluster_largest[RANK / CLUSTER] = own_largest;
    barrier();
    float largest = cluster_largest[SUBGROUP_LANE % CLUSTERS];
    for (uint first = SUBGROUP_SIZE; first < CLUSTERS; first += SUBGROUP_SIZE)
        largest = max(largest, cluster_largest[first + SUBGROUP_LANE]);
    UNROLL for (uint distance = 1u; distance < WIDEST_SUBGROUP; distance *= 2u)
        if (distance < min(CLUSTERS, SUBGROUP_SIZE))
            largest = max(largest, subgroupShuffleXor(largest, distance));
    float fade = exp(own_largest - largest);
    total *= fade;
    EACH_CHUNK(c) sums[c] *= fade;
    UNROLL for (uint distance = CLUSTER; distance < WIDEST_SUBGROUP; distance *= 2u) {
        if (distance < SUBGROUP_SIZE) {
            total += subgroupShuffleXor(total, distance);
            EACH_CHUNK(c) sums[c] += mat2x4(subgroupShuffleXor(sums[c][0], distance),
                                            subgroupShuffleXor(sums[c][1], distance));
        }
    }
    if (SUBGROUP_LANE < CLUSTER)
        EACH_CHUNK(c) UNROLL for (uint i = 0u; i < 8u; i++)
            subgroup_sums[(SUBGROUP * CLUSTER * CHUNKS + OWN_CHUNK(c)) * 8u + i] =
                sums[c][i / 4u][i % 4u];
    if (SUBGROUP_LANE == 0u)
        subgroup_totals[SUBGROUP] = total;
    barrier();
    return largest;
}

void join_subgroups(uint head, uint token, float largest, float sunk) {
    float total;
    ADD_SUBGROUPS(total, subgroup_totals);
    total += sunk;
    bool whole = SPLITS == 1u;
    uint to = whole ? INDEX(output, head, token) : GROUP * (VALUE_SIZE + 2u);
    EACH (i, 0u, VALUE_SIZE) {
        float sum = 0.0f;
        UNROLL for (uint subgroup = 0u; subgroup < MOST_SUBGROUPS; subgroup++)
            if (subgroup < SUBGROUPS)
                sum += subgroup_sums[subgroup * CLUSTER * CHUNKS * 8u + i];
        write_f32(output, to + i, whole && total != 0.0f ? sum / total : sum);
    }
    if (!whole && THREAD == 0u) {
        write_f32(output, to + VALUE_SIZE, largest);
        write_f32(output, to + VALUE_SIZE + 1u, total);
    }
}

void main() {
    if (GROUP >= args.groups)
        return;
    // A division is slow enough to skip for one token and one split.
    uint row = GROUP, token = 0u;
    [[dont_flatten]] if (SPLITS != 1u)
        row /= SPLITS;
    [[dont_flatten]] if (row >= args.heads)
        token = row / args.heads;
    uint split = GROUP - row * SPLITS, head = row - token * args.heads;
    uint kv_head = head / args.heads_per_kv;
    uint cluster = RANK / CLUSTER;
    mat2x4 query[MOST_CHUNKS];
    EACH_CHUNK(c) {
        uint at = INDEX(queries, head, token) / 4u + 2u * CHUNK_TO_READ(c, args.head_size);
        query[c] = mat2x4(uintBitsToFloat(queries_quads[at]),
                          uintBitsToFloat(queries_quads[at + 1u]));
        sums[c] = mat2x4(0.0f);
    }
#ifdef HAS_SINKS
    float sink = read_f32(sinks, args.SINKS_AT + head);
#endif
    LOCATE_TOKEN(token);
    VISIBLE_POSITIONS(token, start, end);
    ragged = ragged && (VARIANT & ATTENTION_MASKED) != 0u; // so that the compiler knows
    [[dont_flatten]] if (SPLITS != 1u) {
        uint share = divide_up(divide_up(end - start, SPLITS), CLUSTERS) * CLUSTERS;
        start = min(start + split * share, end);
        end = min(start + share, end);
    }

    float slope = SLOPED ? alibi_slope(head, args.heads, args.alibi) : 1.0f;
    float largest = NO_SCORE, total = 0.0f;
    [[dont_unroll]] for (uint turn = start; turn < end; turn += DEPTH * CLUSTERS) {
        SKIP_HIDDEN(token, turn, end);
        if (turn >= end)
            break;
        cached_chunk keys[MOST_CHUNKS], values[MOST_CHUNKS];
        bool stored[4];
        EACH_DEPTH(d) {
            uvec2 rows;
            stored[d] = locate_rows(sequence, kv_head, POSITION(d), rows);
            EACH_CHUNK(c) {
                keys[d * CHUNKS + c] =
                    fetch_key_cache(KEYS, rows.x, CHUNK_TO_READ(c, args.head_size));
                values[d * CHUNKS + c] =
                    fetch_value_cache(VALUES, rows.y, CHUNK_TO_READ(c, VALUE_SIZE));
            }
        }
        float scores[4];
        float before = largest;
        EACH_DEPTH(d) {
            float score = 0.0f;
            EACH_CHUNK(c) {
                mat2x4 key = unpack_chunk(KEYS, keys[d * CHUNKS + c]);
                score += IN_HEAD(c) ? dot(query[c][0], key[0]) + dot(query[c][1], key[1]) : 0.0f;
            }
            UNROLL for (uint distance = 1u; distance < CLUSTER; distance *= 2u)
                score += subgroupShuffleXor(score, distance);
            scores[d] = score * args.scale;
            if (CAPPED)
                scores[d] = cap_score(scores[d], args.soft_cap);
        }
        if (ragged) {
            EACH_DEPTH(d) {
                float bias = MASK_OF(token, POSITION(d));
                scores[d] = MASKED_SCORE(scores[d], slope, bias);
            }
        }
        EACH_DEPTH(d) {
            if (SLOPED && !HAS(WITH_MASK))
                scores[d] -= slope * abs(float(int(POSITION(d) - position)));
            scores[d] = stored[d] ? scores[d] : NEGATIVE_INFINITY;
            largest = max(largest, scores[d]);
        }
        float fade = exp(before - largest);
        total *= fade;
        EACH_CHUNK(c) sums[c] *= fade;
        EACH_DEPTH(d) {
            float weight = turn + d * CLUSTERS + cluster < end ? exp(scores[d] - largest) : 0.0f;
            total += weight;
            if (stored[d])
                EACH_CHUNK(c) sums[c] += weight * unpack_chunk(VALUES, values[d * CHUNKS + c]);
        }
    }

    largest = join_clusters(largest, total);
#ifdef HAS_SINKS
    const float DROWNS_ALL = 80.0f; // and still has a finite exponential
    join_subgroups(head, token, largest,
                   exp(sink - largest > DROWNS_ALL ? DROWNS_ALL : sink - largest));
#else
    join_subgroups(head, token, largest, 0.0f);
#endif
}
