#include "common/units.h"

#include <gpuhal/base.h>

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Returns what follows the digits, or NULL if there are none or they overflow. */
static const char *read_digits(const char *text, uint64_t *value) {
    const char *at = text;
    for (*value = 0; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *at - '0', value))
            return NULL;
    return at == text ? NULL : at;
}

bool cli_parse_number(const char *text, uint64_t *value) {
    const char *end = read_digits(text, value);
    return end && !*end;
}

/* Zero for an unknown unit. A count has no B in its unit. */
static uint64_t unit_value(const char *unit, bool is_bytes) {
    if (!*unit || (is_bytes && strcasecmp(unit, "B") == 0))
        return 1;
    const char *ending = unit + 1;
    bool decimal = is_bytes && strcasecmp(ending, "B") == 0;
    bool binary =
        !*ending || strcasecmp(ending, "i") == 0 || (is_bytes && strcasecmp(ending, "iB") == 0);
    uint64_t value = 1;
    for (const char *prefix = "KMGT"; *prefix && (decimal || binary); prefix++) {
        value *= decimal ? 1000 : 1024;
        if (strncasecmp(unit, prefix, 1) == 0)
            return value;
    }
    return 0;
}

static bool parse_amount(const char *text, bool is_bytes, uint64_t *value) {
    uint64_t whole = 0;
    uint64_t fraction = 0;
    double denominator = 1;
    const char *at = *text == '.' ? text : read_digits(text, &whole);
    if (at && *at == '.') {
        const char *digit = at + 1;
        for (at = read_digits(digit, &fraction); at && digit < at; digit++)
            denominator *= 10;
    }
    uint64_t unit = at ? unit_value(at + strspn(at, " "), is_bytes) : 0;
    if (unit == 0 || (unit == 1 && fraction))
        return false;
    uint64_t part = (uint64_t)((double)fraction * (double)unit / denominator);
    return !__builtin_mul_overflow(whole, unit, value) &&
           !__builtin_add_overflow(*value, part, value);
}

bool cli_parse_size(const char *text, uint64_t *bytes) {
    return parse_amount(text, true, bytes);
}

bool cli_parse_count(const char *text, uint64_t *count) {
    return parse_amount(text, false, count);
}

cli_size_text cli_format_size(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    cli_size_text size = {"unknown"};
    if (bytes == GPUHAL_UNKNOWN)
        return size;
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    int decimals = unit == 0 || value >= 100 ? 0 : value >= 10 ? 1 : 2;
    snprintf(size.text, sizeof size.text, "%.*f %s", decimals, value, units[unit]);
    return size;
}
