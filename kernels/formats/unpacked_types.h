/* Written by scripts/make_lists.py. */
#define WITHOUT_DECODERS
#include "i2_s.h"
#include "iq4_nl.h"
#include "iq4_xs.h"
#include "mxfp4.h"
#include "q2_k.h"
#include "q3_k.h"
#include "q4_0.h"
#include "q4_1.h"
#include "q4_k.h"
#include "q5_0.h"
#include "q5_1.h"
#include "q5_k.h"
#include "q6_k.h"
#include "q8_0.h"
#undef WITHOUT_DECODERS

/* clang-format off */
#define UNPACKED_TYPES(X) \
    X(Q4_0, q4_0) \
    X(Q4_1, q4_1) \
    X(Q5_0, q5_0) \
    X(Q5_1, q5_1) \
    X(Q8_0, q8_0) \
    X(Q2_K, q2_k) \
    X(Q3_K, q3_k) \
    X(Q4_K, q4_k) \
    X(Q5_K, q5_k) \
    X(Q6_K, q6_k) \
    X(IQ4_NL, iq4_nl) \
    X(IQ4_XS, iq4_xs) \
    X(I2_S, i2_s) \
    X(MXFP4, mxfp4)
/* clang-format on */
