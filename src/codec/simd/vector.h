/* Vectors of VECTOR_BYTES, which the including file defines. */
#ifndef GHAL_CPU_VECTOR_H
#define GHAL_CPU_VECTOR_H

#include <stdint.h>
#include <string.h>

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t uints __attribute__((vector_size(VECTOR_BYTES)));

enum { WIDTH = VECTOR_BYTES / 4 };

/* Sanitised code takes many times as long to compile once it is inlined and unrolled. */
#if defined(GHAL_SANITIZED) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define INLINE static inline
#define UNROLL
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif
#define ROLLED _Pragma("GCC unroll 1")

/* Stops the compiler from keeping, in memory of its own, what it has loaded through a pointer. */
#define LOAD_AFRESH(pointer) __asm__ volatile("" : "+r"(pointer))

/* Stops the compiler from loading a vector again for each use, or putting off the work that made
 * it. */
#if defined(__x86_64__) && (VECTOR_BYTES < 64 || defined(__AVX512F__))
#define KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))
#elif defined(__aarch64__)
#define KEEP_IN_REGISTER(vector) __asm__("" : "+w"(vector))
#else
#define KEEP_IN_REGISTER(vector) (void)(vector)
#endif

INLINE floats load_floats(const float *at) {
    floats values;
    memcpy(&values, at, sizeof values);
    return values;
}

INLINE void store_floats(float *at, floats values) {
    memcpy(at, &values, sizeof values);
}

INLINE uints load_words(const void *at) {
    uints values;
    memcpy(&values, at, sizeof values);
    return values;
}

INLINE void store_words(void *at, uints values) {
    memcpy(at, &values, sizeof values);
}

/* Read as two's complement. */
INLINE floats to_floats(uints values) {
    return __builtin_convertvector((ints)values, floats);
}

typedef float four_floats __attribute__((vector_size(16)));

INLINE floats repeat_four(four_floats values) {
    floats all = {0};
    UNROLL
    for (int i = 0; i < WIDTH; i++)
        all[i] = values[i % 4];
    return all;
}

/* Adds a vector's 128-bit parts together. */
INLINE four_floats fold(floats values) {
    union {
        floats whole;
        four_floats parts[WIDTH / 4];
    } cut = {values};
    four_floats sum = cut.parts[0];
    UNROLL
    for (int i = 1; i < WIDTH / 4; i++)
        sum += cut.parts[i];
    return sum;
}

INLINE float sum_of(floats values) {
    four_floats sum = fold(values);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* Element i of the result is the sum of vector i. */
INLINE four_floats four_sums(const floats vectors[4]) {
    four_floats a = fold(vectors[0]), b = fold(vectors[1]), c = fold(vectors[2]),
                d = fold(vectors[3]);
    four_floats ab = (four_floats){a[0], b[0], a[1], b[1]} + (four_floats){a[2], b[2], a[3], b[3]};
    four_floats cd = (four_floats){c[0], d[0], c[1], d[1]} + (four_floats){c[2], d[2], c[3], d[3]};
    return (four_floats){ab[0], ab[1], cd[0], cd[1]} + (four_floats){ab[2], ab[3], cd[2], cd[3]};
}

enum { PREFETCH_DISTANCE = 3072 }; /* in bytes of weights, when they are read once */

/* The address may lie past the weights, so it is not formed as a pointer into them. */
INLINE void prefetch(const uint8_t *base, size_t offset, size_t size) {
    UNROLL
    for (size_t line = 0; line < size; line += 64)
        __builtin_prefetch((const void *)((uintptr_t)base + offset + line));
}

/* One line, which stays where it is written. GCC gathers the built-in ones together. */
INLINE void prefetch_in_order(const uint8_t *base, size_t offset) {
#ifdef __x86_64__
    __asm__ volatile("prefetcht0 %0" : : "m"(*(const char *)((uintptr_t)base + offset)));
#else
    prefetch(base, offset, 1);
#endif
}

INLINE void prefetch_to_l2(const uint8_t *base, size_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + offset), 0, 2);
}

#endif
