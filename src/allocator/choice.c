/* Chooses the device for a reservation: what was asked for, then the rest of its backend, then the
 * other backends, best first. */
#include "allocator/allocator.h"

#include "core/device_list.h"
#include "core/enumeration.h"
#include "platform/amounts.h"
#include "platform/clock.h"
#include "platform/descriptor.h"
#include "platform/hash.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { POLL_INTERVAL = 25 * 1000 * 1000, MAX_TRIED = 256 };

/* One pass over the devices. */
typedef struct search {
    gpuhal_allocator *allocator;
    ghal_claim claim;
    gpuhal_reservation result;
    bool saw_full;     /* some device answered, and had too little */
    bool could_fit;    /* one of those is large enough */
    gpuhal_status why; /* the first other failure */
    char findings[GHAL_MESSAGE_SIZE - 200];
    size_t tried_count;
    uint64_t tried[MAX_TRIED]; /* hashes of ids */
} search;

GPUHAL_PRINTF(2, 3) static void note(search *self, const char *format, ...) {
    size_t used = strlen(self->findings);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->findings + used, sizeof self->findings - used, format, arguments);
    va_end(arguments);
}

/* Only a want of host memory ends the search. */
static gpuhal_status note_failure(search *self, gpuhal_status status, const char *id) {
    if (status == GPUHAL_ERROR_OUT_OF_HOST_MEMORY)
        return status;
    note(self, "; %s%s%s", id ? id : "", id ? " is not usable: " : "", gpuhal_last_error());
    if (self->why == GPUHAL_OK)
        self->why = status;
    return GPUHAL_OK;
}

static void note_full(search *self, const char *id, const ghal_budget *budget) {
    note(self, "; %s has %" PRIu64 " (%.2f GiB) available", id, budget->offered,
         ghal_gibibytes(budget->offered));
    if (budget->stats.reserved > budget->stats.inherited)
        note(self, ", with %.2f GiB reserved",
             ghal_gibibytes(budget->stats.reserved - budget->stats.inherited));
    self->saw_full = true;
    self->could_fit |= self->claim.bytes <= ghal_less(budget->stats.total, self->claim.headroom);
}

static bool is_new(search *self, const char *id) {
    uint64_t hash = ghal_hash(id, strlen(id));
    for (size_t i = 0; i < self->tried_count; i++)
        if (self->tried[i] == hash)
            return false;
    if (self->tried_count < MAX_TRIED)
        self->tried[self->tried_count++] = hash;
    return true;
}

static gpuhal_status try_device(search *self, const gpuhal_device_info *info) {
    if (!is_new(self, info->id))
        return GPUHAL_OK;
    ghal_budget budget;
    gpuhal_status status = info->usable ? ghal_budget_claim(self->allocator->context, info,
                                                            &self->claim, &budget, &self->result.id)
                                        : GHAL_FAIL(GPUHAL_ERROR_UNAVAILABLE, "%s", info->note);
    if (status == GPUHAL_ERROR_IO) /* the ledger's, which no other device would escape */
        return status;
    if (status != GPUHAL_OK)
        return note_failure(self, status, info->id);
    if (self->result.id)
        memcpy(self->result.device, info->id, sizeof self->result.device);
    else
        note_full(self, info->id, &budget);
    return GPUHAL_OK;
}

static bool are_peers(const gpuhal_device_info *a, const gpuhal_device_info *b) {
    return a->kind == b->kind && strcmp(a->backend, b->backend) == 0;
}

/* The list has peers side by side already. */
static gpuhal_status sort_by_budget(const search *self, gpuhal_device_list *list) {
    gpuhal_device_info *infos = list->infos;
    for (size_t i = 0; list->count > 1 && i < list->count; i++) {
        gpuhal_device_info info = infos[i];
        ghal_budget budget;
        GHAL_TRY(ghal_allocator_measure(self->allocator, &info, &budget));
        /* An inherited reservation is where the program was meant to run. */
        info.memory_available =
            budget.stats.inherited >= self->claim.bytes ? UINT64_MAX : budget.offered;
        size_t at = i;
        for (; at > 0 && are_peers(&infos[at - 1], &info) &&
               infos[at - 1].memory_available < info.memory_available;
             at--)
            infos[at] = infos[at - 1];
        infos[at] = info;
    }
    return GPUHAL_OK;
}

/* `name` is a device, a backend, or NULL for all. */
static gpuhal_status try_named(search *self, const char *name) {
    gpuhal_device_list *list;
    gpuhal_status status = ghal_device_list_named(self->allocator->context, name, &list);
    if (status != GPUHAL_OK)
        return self->result.fell_back && status != GPUHAL_ERROR_OUT_OF_HOST_MEMORY
                   ? GPUHAL_OK
                   : note_failure(self, status, NULL);
    status = sort_by_budget(self, list);
    for (size_t i = 0; status == GPUHAL_OK && !self->result.id && i < list->count; i++)
        status = try_device(self, &list->infos[i]);
    gpuhal_device_list_release(list);
    return status;
}

static gpuhal_status try_all(search *self, const char *name, bool falls_back) {
    GHAL_TRY(try_named(self, name));
    if (self->result.id || !falls_back)
        return GPUHAL_OK;
    self->result.fell_back = true;
    char backend[32];
    snprintf(backend, sizeof backend, "%.*s", (int)ghal_min(strcspn(name, ":"), 31), name);
    if (strchr(name, ':'))
        GHAL_TRY(try_named(self, backend));
    return self->result.id || self->allocator->backend ? GPUHAL_OK : try_named(self, NULL);
}

static gpuhal_status refuse(const search *self, bool waited) {
    gpuhal_status status = self->saw_full ? GPUHAL_ERROR_OUT_OF_DEVICE_MEMORY : self->why;
    return GHAL_FAIL(status, "%s %" PRIu64 " bytes (%.2f GiB)%s%s",
                     self->saw_full ? "no room for" : "no device to hold", self->claim.bytes,
                     ghal_gibibytes(self->claim.bytes), waited ? " after waiting" : "",
                     self->findings);
}

static gpuhal_status check_request(gpuhal_allocator *allocator, const gpuhal_reservation_desc *desc,
                                   const char **name) {
    GHAL_REQUIRE_FLAGS(desc->flags, GPUHAL_RESERVE_FALLBACK);
    GHAL_REQUIRE(desc->bytes, "a reservation's size is zero");
    GHAL_REQUIRE(!desc->device || !desc->backend ||
                     ghal_name_is_within(allocator->context, desc->device, desc->backend),
                 "'%s' is not a device of the backend '%s'", desc->device, desc->backend);
    *name = desc->device ? desc->device : desc->backend;
    return *name ? ghal_allocator_check_scope(allocator, *name)
                 : gpuhal_allocator_default_backend(allocator, name);
}

gpuhal_status gpuhal_allocator_reserve(gpuhal_allocator *allocator,
                                       const gpuhal_reservation_desc *desc,
                                       gpuhal_reservation *reservation) {
    GHAL_REQUIRE_GIVEN(reservation);
    GHAL_TRY(GHAL_CLEAR_RESULT(reservation));
    GHAL_REQUIRE_GIVEN(allocator);
    GHAL_TRY(ghal_context_check(allocator->context));
    GHAL_REQUIRE_GIVEN(desc);
    gpuhal_reservation_desc d;
    const char *name;
    GHAL_TRY(GHAL_READ_DESC(d, desc));
    GHAL_TRY(check_request(allocator, &d, &name));

    uint64_t deadline = ghal_deadline(d.timeout);
    for (bool waited = false;; waited = true) {
        search self = {allocator,
                       {&allocator->held, d.bytes, allocator->headroom, d.label},
                       .result.bytes = d.bytes};
        GHAL_TRY(try_all(&self, name, d.flags & GPUHAL_RESERVE_FALLBACK));
        if (self.result.id) {
            if (self.result.fell_back)
                gpuhal_log(allocator->context, GPUHAL_LOG_INFO, "falling back to %s%s",
                           self.result.device, self.findings);
            ghal_write_result(reservation, &self.result, sizeof self.result);
            return GPUHAL_OK;
        }
        uint64_t now = ghal_now();
        if (!self.could_fit || now >= deadline)
            return refuse(&self, waited);
        ghal_sleep(ghal_min(POLL_INTERVAL, deadline - now));
    }
}
