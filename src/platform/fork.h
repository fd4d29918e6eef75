/* Noticing that this process is the child of a fork, which has none of its parent's threads. */
#ifndef GHAL_FORK_H
#define GHAL_FORK_H

#include <gpuhal/base.h>

/* Greater in a child than in its parent. It changes only while the child has a single thread. */
extern unsigned ghal_fork_depth;

/* Makes later forks count. */
gpuhal_status ghal_count_forks(void);

#endif
