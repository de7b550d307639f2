perftally_layer(counting SOURCES *.cpp *.S */*.cpp
  USES perftally_assign perftally_perf perftally_direct perftally_soft perftally_tables Threads::Threads)
set_source_files_properties(bare_edges.cpp PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(counts.cpp PROPERTIES
  COMPILE_DEFINITIONS PERFTALLY_VERSION="${PROJECT_VERSION}")
# Joining the files changes what is inlined, and makes a region cost more instructions.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set_target_properties(perftally_counting PROPERTIES UNITY_BUILD OFF)
endif()
