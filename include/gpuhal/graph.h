/* A graph takes plain ops, and compiles them to a command list of fused ones. The list leaves each
 * view that is no temporary as the calls would have, run in order, within ops.h's error bounds. A
 * fused choice of experts breaks ties, and passes over NaN, as gpuhal_op_route does.
 *
 * Use a graph, and a workspace, from one thread at a time. */
#ifndef GPUHAL_GRAPH_H
#define GPUHAL_GRAPH_H

#include <gpuhal/view.h>

GPUHAL_BEGIN_DECLS

typedef struct gpuhal_graph gpuhal_graph;
typedef struct gpuhal_workspace gpuhal_workspace;

enum {
    GPUHAL_GRAPH_NO_FUSION = 1 << 0, /* run each call as it was recorded */
    /* The list queues its commands one by one, and has no native handle. That saves the driver's
     * work in compiling, which a list of long kernels may never repay. */
    GPUHAL_GRAPH_NO_BAKING = 1 << 1,
};

typedef struct gpuhal_graph_desc {
    size_t struct_size;
    uint64_t flags;
} gpuhal_graph_desc;

/* `desc` may be NULL. */
GPUHAL_API gpuhal_status gpuhal_graph_create(gpuhal_device *device, const gpuhal_graph_desc *desc,
                                             gpuhal_graph **graph);
GPUHAL_API void gpuhal_graph_release(gpuhal_graph *graph);

/* Takes what a command list's recorder does: ops, dispatches, copies and fills. The graph keeps
 * what they use alive. A call that fails records nothing. The graph owns it. */
GPUHAL_API gpuhal_queue *gpuhal_graph_recorder(gpuhal_graph *graph);

/* A packed view for what passes between this graph's calls; `shape` has `rank` lengths. Its buffer
 * is the graph's, holds just this view, and may be sliced, reshaped and bound like any other. Only
 * this graph's recorder takes it, and a call may read it only after another has written it. */
GPUHAL_API gpuhal_status gpuhal_graph_temporary(gpuhal_graph *graph, gpuhal_type type,
                                                uint32_t rank, const uint64_t *shape,
                                                gpuhal_view *view);

/* Ends recording, and gives the bytes of workspace that the graph needs: for the temporaries that
 * fusion leaves, and for its ops' scratch. It allocates none of them. */
GPUHAL_API gpuhal_status gpuhal_graph_measure(gpuhal_graph *graph, uint64_t *size);

/* Ends recording, and makes a sealed list that may outlive the graph and the workspace. With no
 * `workspace` the list has memory of its own. It may be called again, as after a failure. */
GPUHAL_API gpuhal_status gpuhal_graph_compile(gpuhal_graph *graph, gpuhal_workspace *workspace,
                                              gpuhal_command_list **list);

/* For people to read: a line for each step of the latest list, with the calls that it stands for,
 * the patterns that fused them and its kernels. Empty until the graph is compiled, and valid until
 * it is compiled again or released. */
GPUHAL_API const char *gpuhal_graph_explain(const gpuhal_graph *graph);

/* Device memory that compiled lists share. They must not run at the same time: submit them to one
 * queue, or order them with events. It starts empty, and grows when a graph needs more. Earlier
 * lists then keep the memory that they had, so compile the largest graph first. */
GPUHAL_API gpuhal_status gpuhal_workspace_create(gpuhal_device *device,
                                                 gpuhal_workspace **workspace);
GPUHAL_API void gpuhal_workspace_release(gpuhal_workspace *workspace);

/* The bytes that it has now. */
GPUHAL_API uint64_t gpuhal_workspace_size(const gpuhal_workspace *workspace);

GPUHAL_END_DECLS
#endif
