perftally_test(run_test LABEL host SOURCES run_test.cpp)
target_compile_definitions(run_test PRIVATE
  "RUN_PROGRAMS=\"${CMAKE_CURRENT_BINARY_DIR}/programs\"")
add_dependencies(run_test subject)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_subdirectory(programs)
  add_dependencies(run_test counts_itself known_million random_calls perf_engine uses_papi)
endif()
