/* The figures that a test can measure, such as how many objects are alive. */
#include "backends/mock/state.h"

void ghal_mock_count_live(gpuhal_mock *mock, gpuhal_mock_figure kind, int change) {
    pthread_mutex_lock(&mock->lock);
    mock->figures[kind] += (uint64_t)change;
    mock->figures[GPUHAL_MOCK_LIVE_OBJECTS] += (uint64_t)change;
    pthread_mutex_unlock(&mock->lock);
}

uint64_t gpuhal_mock_measure(gpuhal_mock *mock, gpuhal_mock_figure figure) {
    bool known = ghal_mock_is_live(mock) && (uint32_t)figure < GHAL_MOCK_FIGURES;
    return known ? ghal_mock_read(mock, &mock->figures[figure]) : GPUHAL_UNKNOWN;
}
