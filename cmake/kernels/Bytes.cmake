# Sets `result` to the C definition of an array: a file's bytes, aligned to 16 and followed by a NUL.
function(gpuhal_array_of file name result)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
  set(${result} "static const _Alignas(16) char ${name}[] = \"${bytes}\";\n" PARENT_SCOPE)
endfunction()
