/* A second device for a test, which lasts until that test ends. */
#ifndef CONFORMANCE_PEER_FIXTURE_H
#define CONFORMANCE_PEER_FIXTURE_H

#include "conformance/harness.h"

fixture *open_peer(fixture *f, const char *id);

/* The CPU, or for a device on the host the manual mock. That runs nothing that is not waited for,
 * so a missing wait shows as wrong data. */
fixture *other_device(fixture *f);

#endif
