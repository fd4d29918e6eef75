# gpuhal_embed_source(symbol file) embeds a kernel's source, for a compiler that the driver runs,
# with the project's files that it includes put in place. Run as a script, this file joins them.
if(CMAKE_SCRIPT_MODE_FILE)
  cmake_minimum_required(VERSION 3.21)

  function(join path result)
    get_property(seen GLOBAL PROPERTY seen)
    set(text "")
    if(NOT path IN_LIST seen)
      set_property(GLOBAL APPEND PROPERTY seen ${path})
      file(READ ${path} text)
    endif()
    get_filename_component(folder ${path} DIRECTORY)
    string(REGEX MATCHALL "#include [\"<][^\">]+[\">]" lines "${text}")
    foreach(line IN LISTS lines)
      string(REGEX REPLACE "#include .(.*)." "\\1" name "${line}")
      foreach(place ${folder} ${root} ${root}/include)
        if(EXISTS ${place}/${name})
          join(${place}/${name} included)
          string(REPLACE "${line}" "${included}" text "${text}")
          break()
        endif()
      endforeach()
    endforeach()
    set(${result} "${text}" PARENT_SCOPE)
  endfunction()

  join(${input} whole)
  file(WRITE ${output} "${whole}")
  return()
endif()

function(gpuhal_embed_source symbol file)
  set(root ${PROJECT_SOURCE_DIR})
  set(joined ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.txt)
  file(GLOB_RECURSE headers ${root}/kernels/*.h ${root}/backends/common/ops/*.h
       ${root}/include/gpuhal/type_list.h)
  add_custom_command(OUTPUT ${joined}
    COMMAND ${CMAKE_COMMAND} -Droot=${root} -Dinput=${file} -Doutput=${joined}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${file} ${headers} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Joining ${symbol}" VERBATIM)
  gpuhal_embed(${symbol} ${joined} ${ARGN})
endfunction()
