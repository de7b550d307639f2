if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

add_executable(thread_scenarios
  first_request.cpp hand_offs.cpp restartable.cpp sampled.cpp signal_actions.cpp
  ../region/scenarios/scenario.cpp)
target_include_directories(thread_scenarios PRIVATE ${PROJECT_SOURCE_DIR} ../region/scenarios)
target_compile_options(thread_scenarios PRIVATE -O2)
target_link_libraries(thread_scenarios PRIVATE perftally perftally_sampler Threads::Threads)

perftally_test(soft_threads_test LABEL host SOURCES soft_threads_test.cpp)
add_dependencies(soft_threads_test thread_scenarios)
