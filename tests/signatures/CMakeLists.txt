set(compile ${CMAKE_C_COMPILER} -fsyntax-only -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/src
    -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/launcher.c)
add_test(NAME signature_takes_its_names COMMAND ${compile})

# Each is right for the norm, and wrong for the softmax.
foreach(wrong BINDING=bias SCALAR=epsilon KERNEL=norm)
  string(REGEX REPLACE ".*=" "signature_refuses_" name ${wrong})
  add_test(NAME ${name} COMMAND ${compile} -D${wrong})
  set_tests_properties(${name} PROPERTIES WILL_FAIL ON)
endforeach()
