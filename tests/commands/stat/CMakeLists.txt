perftally_test(stat_test LABEL host SOURCES stat_*.cpp soft_repeatable_test.cpp RUNS subject)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(stat_test PRIVATE soft_stat_test.cpp)
endif()
