find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_library(perftally_test_support STATIC support/files.cpp)
target_include_directories(perftally_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perftally_test_support PUBLIC GTest::gmock GTest::gtest_main perftally_os)

# perftally_test(NAME LABEL label SOURCES file... USES target...)
function(perftally_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "LABEL" "SOURCES;USES")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE perftally_test_support ${test_USES})
  # Optimising GoogleTest's macros would double the time to build.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${test_LABEL} TIMEOUT 300 ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

add_subdirectory(events)
