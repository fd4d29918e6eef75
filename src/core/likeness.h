/* Which devices of different backends are one physical GPU. */
#ifndef GHAL_LIKENESS_H
#define GHAL_LIKENESS_H

#include "core/census.h"

/* The evidence that two devices, seen through different backends, are one GPU. */
typedef enum ghal_likeness {
    GHAL_DIFFERENT_GPU = 0,
    GHAL_SAME_MODEL = 1, /* and nothing tells them apart; they may be two cards of a kind */
    GHAL_SAME_ADDRESS = 2,
    GHAL_SAME_UUID = 3,
} ghal_likeness;

ghal_likeness ghal_compare_gpus(const gpuhal_device_info *a, const gpuhal_device_info *b);
bool ghal_has_uuid(const gpuhal_device_info *info);
uint32_t ghal_census_count_alike(const ghal_census *census, const gpuhal_device_info *info);

/* Gives each GPU that has neither a UUID nor a PCI address those of its counterpart in a
 * higher-ranked backend, which is started for that. Cards of a kind are paired in the drivers'
 * order, and only with a backend that sees as many. `excluded` may be NULL. */
gpuhal_status ghal_census_identify(ghal_census *census, const ghal_backend *excluded);

/* Sets duplicate_of for the devices from `first` on, which are one backend's, against the
 * higher-ranked ones before them. No two of them are given the same original. */
void ghal_mark_duplicates(gpuhal_device_info *infos, size_t first, size_t count);

#endif
