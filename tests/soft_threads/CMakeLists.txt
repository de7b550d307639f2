if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

add_executable(thread_scenarios
  first_request.cpp hand_offs.cpp restartable.cpp sampled.cpp signal_actions.cpp
  ../soft_library/scenarios/scenario.cpp)
target_include_directories(thread_scenarios PRIVATE ${PROJECT_SOURCE_DIR} ../soft_library/scenarios)
target_compile_options(thread_scenarios PRIVATE -O2)
target_link_libraries(thread_scenarios PRIVATE perftally perftally_sampler Threads::Threads)

perftally_test(soft_threads_test LABEL host SOURCES soft_threads_test.cpp
  USES nlohmann_json::nlohmann_json)
add_dependencies(soft_threads_test thread_scenarios perftally_cli)
