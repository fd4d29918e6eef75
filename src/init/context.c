/* Making a context: the core's, with the library's backends and their self-test. */
#include "core/context.h"

#include "core/builtins.h"
#include "init/self_test.h"

/* One that the build left out is registered too, so that asking for it gives the reason. */
static gpuhal_status add_backend(gpuhal_context *context, const ghal_builtin *row) {
    if (row->add_to)
        return row->add_to(context);
    return gpuhal_backend_register(context,
                                   GPUHAL_DESC(gpuhal_backend_desc, .name = row->name,
                                               .alias = row->alias, .priority = row->priority,
                                               .flags = row->flags, .absence = row->absence));
}

gpuhal_status gpuhal_context_create(const gpuhal_context_desc *desc, gpuhal_context **context) {
    GHAL_REQUIRE_GIVEN(context);
    *context = NULL;
    gpuhal_context *made;
    GHAL_TRY(ghal_context_create(desc, &made));
    made->self_test = ghal_check_known_answers;
    gpuhal_status status = GPUHAL_OK;
    if (!(made->desc.flags & GPUHAL_CONTEXT_NO_BUILTIN_BACKENDS))
        for (const ghal_builtin *row = ghal_builtins; row->name && status == GPUHAL_OK; row++)
            status = add_backend(made, row);
    if (status == GPUHAL_OK)
        *context = made;
    else
        gpuhal_context_release(made);
    return status;
}
