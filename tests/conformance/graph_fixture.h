/* What the graph's suites share. What these make is released when the test ends. */
#ifndef TEST_GRAPH_FIXTURE_H
#define TEST_GRAPH_FIXTURE_H

#include "conformance/op_tensor.h"
#include "support/graph_layer.h"

gpuhal_graph *fixture_graph(fixture *f, uint32_t flags);
gpuhal_workspace *fixture_workspace(fixture *f);
gpuhal_command_list *fixture_compile(fixture *f, gpuhal_graph *graph, gpuhal_workspace *workspace);
gpuhal_view graph_temporary(gpuhal_graph *graph, gpuhal_type type, shape dimensions);

/* An explanation must have so many steps, and name the pattern. */
void check_steps(const char *explanation, const char *pattern, int count);
/* Holds what a fused graph wrote to what the same one wrote unfused. */
void check_alike(tensor *fused, tensor *plain, double bound);

#endif
