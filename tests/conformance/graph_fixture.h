/* What the graph's suites share. What these make is released when the test ends. */
#ifndef TEST_GRAPH_FIXTURE_H
#define TEST_GRAPH_FIXTURE_H

#include "conformance/harness.h"
#include "support/graph_layer.h"

gpuhal_graph *fixture_graph(fixture *f, uint32_t flags);
gpuhal_workspace *fixture_workspace(fixture *f);
gpuhal_command_list *fixture_compile(fixture *f, gpuhal_graph *graph, gpuhal_workspace *workspace);

#endif
