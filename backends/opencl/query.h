/* Reading a device's properties. One that the driver refuses reads as zero or empty. */
#ifndef GHAL_OPENCL_QUERY_H
#define GHAL_OPENCL_QUERY_H

#include "backends/opencl/objects.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define QUERY(name, value) opencl_query(adapter, name, &(value), sizeof(value))

static inline cl_uint read_uint(const opencl_adapter *adapter, cl_device_info name) {
    cl_uint value = 0;
    QUERY(name, value);
    return value;
}

static inline cl_ulong read_ulong(const opencl_adapter *adapter, cl_device_info name) {
    cl_ulong value = 0;
    QUERY(name, value);
    return value;
}

/* A driver refuses a buffer that is too short, where cutting the text will do. */
static inline void read_text(const opencl_adapter *adapter, cl_device_info name, char *text,
                             size_t size) {
    char whole[1024] = "";
    if (opencl_query(adapter, name, whole, sizeof whole - 1) && whole[0])
        snprintf(text, size, "%.*s", (int)size - 1, whole + strspn(whole, " "));
}

/* 12 for "OpenCL 1.2 ..." or "OpenCL C 1.2 ...". */
static inline unsigned read_version(const opencl_adapter *adapter, cl_device_info name) {
    char text[64] = "";
    read_text(adapter, name, text, sizeof text);
    char *rest;
    unsigned long major = strtoul(text + strcspn(text, "0123456789"), &rest, 10);
    return (unsigned)(major * 10 + (*rest == '.' ? strtoul(rest + 1, NULL, 10) : 0));
}

static inline bool has(const opencl_adapter *adapter, const char *extension) {
    size_t length = strlen(extension);
    for (const char *at = adapter->extensions; (at = strstr(at, extension)); at += length)
        if (at[length] == ' ' || !at[length])
            return true;
    return false;
}

/* 90 for compute capability 9.0, and zero for another vendor. */
static inline unsigned nvidia_architecture(const opencl_adapter *adapter) {
    if (!has(adapter, "cl_nv_device_attribute_query"))
        return 0;
    return read_uint(adapter, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) * 10 +
           read_uint(adapter, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
}

#endif
