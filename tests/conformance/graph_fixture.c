#include "conformance/graph_fixture.h"

static void release_graph(void *graph) {
    gpuhal_graph_release(graph);
}

static void release_workspace(void *workspace) {
    gpuhal_workspace_release(workspace);
}

static void release_list(void *list) {
    gpuhal_command_list_release(list);
}

gpuhal_graph *fixture_graph(fixture *f, uint32_t flags) {
    gpuhal_graph *graph;
    assert_ok(
        gpuhal_graph_create(f->device, GPUHAL_DESC(gpuhal_graph_desc, .flags = flags), &graph));
    return fixture_defer(f, release_graph, graph);
}

gpuhal_workspace *fixture_workspace(fixture *f) {
    gpuhal_workspace *workspace;
    assert_ok(gpuhal_workspace_create(f->device, &workspace));
    return fixture_defer(f, release_workspace, workspace);
}

gpuhal_command_list *fixture_compile(fixture *f, gpuhal_graph *graph, gpuhal_workspace *workspace) {
    gpuhal_command_list *list;
    assert_ok(gpuhal_graph_compile(graph, workspace, &list));
    return fixture_defer(f, release_list, list);
}
