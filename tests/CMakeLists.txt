find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Optimising GoogleTest's macros would double the time to build.
add_compile_options(-O0)
# Programs that tests run keep their files apart.
set(CMAKE_UNITY_BUILD OFF)

add_library(perftally_test_support STATIC support/files.cpp support/shell.cpp)
target_include_directories(perftally_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(perftally_test_support PUBLIC GTest::gmock GTest::gtest_main perftally_os
  nlohmann_json::nlohmann_json)
# An object of its own, since nothing refers to it.
add_library(perftally_test_cache OBJECT support/cache_place.cpp)
target_compile_definitions(perftally_test_cache PRIVATE
  "TESTS_CACHE=\"${CMAKE_CURRENT_BINARY_DIR}/cache\"")
target_link_libraries(perftally_test_support INTERFACE $<TARGET_OBJECTS:perftally_test_cache>)
add_dependencies(perftally_test_support perftally_test_cache)
set_source_files_properties(support/shell.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")

# ccache saves more, and cannot cache what uses precompiled headers.
if(CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()
target_precompile_headers(perftally_test_support PRIVATE
  <filesystem> <fstream> <gmock/gmock.h> <nlohmann/json.hpp>)

add_custom_target(unit_tests)

# perftally_test(NAME LABEL unit|host|lab [SOURCES pattern...] [USES target...] [RUNS target...])
# The sources are the folder's *_test.cpp, unless they are given. Every host test runs the tool.
function(perftally_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "LABEL" "SOURCES;USES;RUNS")
  if(NOT test_SOURCES)
    set(test_SOURCES *_test.cpp)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${test_SOURCES})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE perftally_test_support ${test_USES})
  target_precompile_headers(${name} REUSE_FROM perftally_test_support)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${test_LABEL} TIMEOUT 300 ENVIRONMENT RC_PARAMS=seed=1)
  if(test_LABEL STREQUAL "unit")
    add_dependencies(unit_tests ${name})
  elseif(test_LABEL STREQUAL "host")
    list(APPEND test_RUNS perftally_cli)
  endif()
  if(test_RUNS)
    add_dependencies(${name} ${test_RUNS})
  endif()
endfunction()

add_executable(subject support/programs/subject.cpp)
target_link_libraries(subject PRIVATE perftally Threads::Threads)
target_include_directories(subject PRIVATE .)

file(GLOB_RECURSE suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(FILTER suites EXCLUDE REGEX /programs/CMakeLists.txt$) # Their suites add them.
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
