# Fails if the ring's copy compiles to a call into the driver; see RING_SPACE in ring.cuh.
execute_process(COMMAND ${NVCC} -cubin -arch=sm_120 -std=c++17 -I${ROOT} -I${ROOT}/include
                        -o ring.cubin ${CMAKE_CURRENT_LIST_DIR}/ring.cu RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "ring.cu did not compile")
endif()
file(STRINGS ring.cubin calls REGEX "__cuda_syscall")
if(calls)
  message(FATAL_ERROR "the ring calls ${calls}")
endif()
