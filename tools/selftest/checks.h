/* The checks that run.c lists. */
#ifndef SELFTEST_CHECKS_H
#define SELFTEST_CHECKS_H

#include "selftest/rig.h"

void check_transfers(rig *r);
void check_events(rig *r);
void check_loader(rig *r);
void check_command_list(rig *r);
void check_weights(rig *r);
void check_norm(rig *r);
void check_softmax(rig *r);
void check_elementwise(rig *r);
void check_top_k(rig *r);
void check_rope(rig *r);
void check_attention(rig *r);

#endif
