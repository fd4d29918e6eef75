/* Mixes a kernel of our own, written once in penalise.h, with one of the library's ops in a command
 * list. The op picks the best score and the kernel lowers it, as a repetition penalty does; the
 * list is then replayed.
 *     example-custom-kernel [DEVICE] */
#include "check.h"

#include "penalise.kernel.h" /* from gpuhal_add_kernels(example-custom-kernel penalise.h) */

enum { SCORES = 4, PICKS = 6 };

static gpuhal_command_list *record(gpuhal_device *device, gpuhal_buffer *scores,
                                   gpuhal_buffer *picked) {
    gpuhal_command_list *list;
    check(gpuhal_command_list_create(device, &list));
    gpuhal_queue *recorder = gpuhal_command_list_recorder(list);
    check(gpuhal_op_argmax(recorder,
                           GPUHAL_DESC(gpuhal_argmax_desc,
                                       .input = gpuhal_view_1d(scores, 0, GPUHAL_TYPE_F32, SCORES),
                                       .ids = gpuhal_view_1d(picked, 0, GPUHAL_TYPE_I32, 1))));

    gpuhal_kernel *kernel;
    check(gpuhal_kernel_create_portable(device, &penalise_kernel, &kernel));
    const penalise_args args = {.scores = {.buffer = scores},
                                .picked = {.buffer = picked, .access = GPUHAL_ACCESS_READ},
                                .count = SCORES,
                                .penalty = 5};
    check(penalise_dispatch(recorder, kernel, 1, &args));
    gpuhal_kernel_release(kernel); /* the list keeps it */
    check(gpuhal_command_list_seal(list));
    return list;
}

static void pick_and_print(gpuhal_device *device) {
    const float start[SCORES] = {1.5f, 7, 3, 11};
    gpuhal_queue *queue;
    gpuhal_buffer *scores, *picked;
    check(gpuhal_queue_create(device, NULL, &queue));
    check(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = sizeof start),
                               &scores));
    check(gpuhal_buffer_create(device, GPUHAL_DESC(gpuhal_buffer_desc, .size = sizeof(int32_t)),
                               &picked));
    gpuhal_command_list *list = record(device, scores, picked);

    int32_t picks[PICKS];
    check(gpuhal_queue_write(queue, scores, 0, start, sizeof start));
    for (int i = 0; i < PICKS; i++) {
        check(gpuhal_queue_submit(queue, list));
        check(gpuhal_queue_read(queue, &picks[i], picked, 0, sizeof *picks));
    }
    check(gpuhal_queue_finish(queue)); /* the only wait */
    for (int i = 0; i < PICKS; i++)
        printf("%d\n", picks[i]);

    gpuhal_command_list_release(list);
    gpuhal_buffer_release(scores);
    gpuhal_buffer_release(picked);
    gpuhal_queue_release(queue);
}

int main(int argc, char **argv) {
    gpuhal_context *context;
    gpuhal_device *device;
    check(gpuhal_context_create(NULL, &context));
    check(gpuhal_device_open(context, argc > 1 ? argv[1] : NULL, &device));
    pick_and_print(device);
    gpuhal_device_release(device);
    gpuhal_context_release(context);
}
