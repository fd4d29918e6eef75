# For the scripts: reads the expanded signatures in `folder`, and sets for each kernel NAME
#   NAME_file, NAME_buffers
#   NAME_scalars     each as "type name"
#   NAME_decodes     1 or 0
#   NAME_weight_at   the place of SOURCE_WEIGHT among the scalars, or -1
include(${folder}/kernels.cmake)
file(READ ${folder}/signatures.txt expanded)

# Sets `result` to the fields that follow a label. `what` is the macro that should have given them.
function(read_fields label what result)
  string(REGEX MATCH "\"${label}\"([^\"]*)\"end\"" text "${expanded}")
  string(REGEX REPLACE "[ \t\r\n]" "" text "${CMAKE_MATCH_1}")
  set(field "gpuhal_([a-z0-9]+)\\(([A-Za-z_][A-Za-z0-9_]*)\\)")
  string(REGEX REPLACE "${field}" "" rest "${text}")
  if(NOT rest STREQUAL "")
    message(FATAL_ERROR "${what} is not defined, or lists more than plain names: ${rest}")
  endif()
  string(REGEX MATCHALL "${field}" fields "${text}")
  list(TRANSFORM fields REPLACE "${field}" "\\1 \\2")
  set(${result} "${fields}" PARENT_SCOPE)
endfunction()

read_fields(weight SOURCE_WEIGHT weight_fields)
list(LENGTH weight_fields weight_words)

foreach(name file IN ZIP_LISTS names files)
  if(NOT expanded MATCHES "KERNEL(_SHARING|_REHEARSED)?[ \t]*\\([ \t]*${name}[ \t]*[,)]")
    message(FATAL_ERROR "${file} has no KERNEL(${name}); a kernel takes its file's name")
  endif()
  set(${name}_file ${file})
  read_fields("buffers of ${name}" "${file}: ${name}_buffers(B)" ${name}_buffers)
  list(TRANSFORM ${name}_buffers REPLACE "^buffer " "")
  read_fields("scalars of ${name}" "${file}: ${name}_scalars(U, F)" ${name}_scalars)

  set(${name}_decodes 0)
  set(${name}_weight_at -1)
  if("u32 block_shift" IN_LIST ${name}_scalars)
    set(${name}_decodes 1)
    if(";${${name}_scalars};" MATCHES ";${weight_fields};")
      list(FIND ${name}_scalars "u32 type" ${name}_weight_at)
    endif()
    # The library's own kernels fill in ENCODING themselves.
    if(NOT "source" IN_LIST ${name}_buffers OR (${name}_weight_at EQUAL -1 AND NOT prefix))
      message(FATAL_ERROR "${file}: a kernel that decodes lists B(source) and SOURCE_WEIGHT(U, F)")
    endif()
  endif()
  if("${${name}_buffers}" STREQUAL "")
    message(FATAL_ERROR "${file}: ${name}_buffers(B) lists no buffer")
  endif()
endforeach()
