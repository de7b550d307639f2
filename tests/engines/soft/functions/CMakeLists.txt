if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_test(NAME Functions COMMAND sh -c "echo 'the translator is for x86-64 only'; exit 77")
  set_tests_properties(Functions PROPERTIES LABELS host SKIP_RETURN_CODE 77)
  return()
endif()

perftally_test(functions_test LABEL host
  SOURCES functions_test.cpp moved_work_test.cpp names_test.cpp only_in_test.cpp
  USES perftally_tool)
target_compile_definitions(functions_test PRIVATE
  "FUNCTION_PROGRAMS=\"${CMAKE_CURRENT_BINARY_DIR}/programs\"")
add_subdirectory(programs)
add_dependencies(functions_test confined generator
  by_function by_function_first by_function_second)
