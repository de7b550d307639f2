add_executable(subject programs/subject.cpp)
target_link_libraries(subject PRIVATE perftally Threads::Threads)
target_include_directories(subject PRIVATE ..)

perftally_test(host_test LABEL host
  SOURCES
    commands_test.cpp hardware_test.cpp project_test.cpp soft_repeatable_test.cpp
    stat_coverage_test.cpp stat_errors_test.cpp stat_modes_test.cpp stat_signals_test.cpp
    stat_test.cpp
  USES nlohmann_json::nlohmann_json)
add_dependencies(host_test subject perftally_cli)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(host_test PRIVATE soft_ledger_test.cpp soft_stat_test.cpp)
  target_link_libraries(host_test PRIVATE perftally_run)
endif()

perftally_test(merge_test LABEL host SOURCES first_release_test.cpp merge_test.cpp
  USES nlohmann_json::nlohmann_json)
add_dependencies(merge_test perftally_cli)
