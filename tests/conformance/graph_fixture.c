#include "conformance/graph_fixture.h"
#include "conformance/op_reference.h"

#include <string.h>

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

gpuhal_view graph_temporary(gpuhal_graph *graph, gpuhal_type type, shape dimensions) {
    gpuhal_view view;
    assert_ok(gpuhal_graph_temporary(graph, type, dimensions.rank, dimensions.n, &view));
    return view;
}

void check_steps(const char *explanation, const char *pattern, int count) {
    int lines = 0;
    for (const char *at = explanation; *at; at++)
        lines += *at == '\n';
    if (lines != count || !strstr(explanation, pattern))
        fail_case("it compiled not to %d steps with %s, but to\n%s", count, pattern, explanation);
}

void check_alike(tensor *fused, tensor *plain, double bound) {
    tensor_download(plain);
    fused->expected = reference_values(plain, 0, plain->count);
    tensor_check(fused, bound);
}
