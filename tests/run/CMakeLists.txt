perftally_test(run_test LABEL host SOURCES run_test.cpp USES nlohmann_json::nlohmann_json)
target_compile_definitions(run_test PRIVATE
  "RUN_PROGRAMS=\"${CMAKE_CURRENT_BINARY_DIR}/programs\"")
add_dependencies(run_test perftally_cli subject)

add_executable(many_threads many_threads.c)
target_compile_definitions(many_threads PRIVATE _GNU_SOURCE)
target_link_libraries(many_threads PRIVATE Threads::Threads)
perftally_test(exec_watch_test LABEL host SOURCES exec_watch_test.cpp
  USES nlohmann_json::nlohmann_json)
target_compile_definitions(exec_watch_test PRIVATE "MANY_THREADS=\"$<TARGET_FILE:many_threads>\"")
add_dependencies(exec_watch_test perftally_cli many_threads)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_subdirectory(programs)
  add_dependencies(run_test counts_itself known_million random_calls perf_engine uses_papi)
endif()
