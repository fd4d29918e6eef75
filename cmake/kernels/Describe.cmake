# A script: writes `output`, the C that defines each kernel's descriptor. `codes` has a row for each
# gpuhal_portable_code: "dialect|file in `folder`|more fields".
cmake_minimum_required(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/Bytes.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Signatures.cmake)

file(WRITE ${output} "/* Written by gpuhal_add_kernels. */\n#include <gpuhal/portable.h>\n\n")
if("HOST||" IN_LIST codes)
  file(APPEND ${output} "#include \"host.inc\"\n")
endif()
file(APPEND ${output} "#include \"kernels/dialects/signature.h\"\n\n")

set(embedded "")
foreach(name IN LISTS names)
  set(rows "")
  foreach(code IN LISTS codes)
    string(REGEX MATCH "^(.*)[|](.*)[|](.*)$" code "${code}")
    set(row ".dialect = GPUHAL_DIALECT_${CMAKE_MATCH_1}")
    set(fields "${CMAKE_MATCH_3}")
    string(REPLACE % ${name} file "${CMAKE_MATCH_2}")
    if(code STREQUAL "HOST||")
      string(APPEND row ", .function = ${name}_entry, .threads = THREADS")
    elseif(file)
      string(MAKE_C_IDENTIFIER gpuhal_${file} array)
      if(NOT array IN_LIST embedded)
        list(APPEND embedded ${array})
        gpuhal_array_of(${folder}/${file} ${array} definition)
        file(APPEND ${output} "${definition}")
      endif()
      string(APPEND row ", .code = ${array}, .code_size = sizeof ${array} - 1"
                        ", .threads = PORTABLE_THREADS")
    endif()
    string(APPEND rows "    {${row}, ${fields}},\n")
  endforeach()

  list(LENGTH codes code_count)
  list(LENGTH ${name}_buffers binding_count)
  list(JOIN ${name}_buffers "\", \"" binding_names)
  list(LENGTH ${name}_scalars words)
  math(EXPR scalar_size "4 * (1 + ${words})")
  set(weight "")
  if(NOT ${name}_weight_at EQUAL -1)
    list(FIND ${name}_buffers source binding)
    math(EXPR offset "4 * (1 + ${${name}_weight_at})")
    set(weight ", .weight_binding = ${binding}, .weight_offset = ${offset}")
  endif()
  file(APPEND ${output} "
#if ${scalar_size} > GPUHAL_MAX_PORTABLE_SCALAR_SIZE || ${binding_count} > GPUHAL_MAX_BINDINGS
#error \"${name} is past GPUHAL_MAX_PORTABLE_SCALAR_SIZE or GPUHAL_MAX_BINDINGS\"
#endif
static const char *const gpuhal_${name}_bindings[] = {\"${binding_names}\"};
static const gpuhal_portable_code gpuhal_${name}_codes[] = {
${rows}};
extern const gpuhal_portable_desc ${prefix}${name}_kernel;
const gpuhal_portable_desc ${prefix}${name}_kernel = {
    .struct_size = sizeof(gpuhal_portable_desc), .name = \"${name}\", .entry = \"portable_${name}\",
    .binding_names = gpuhal_${name}_bindings, .binding_count = ${binding_count},
    .codes = gpuhal_${name}_codes, .code_count = ${code_count},
    .scalar_size = ${scalar_size}${weight}};

")
endforeach()
