perftally_layer(perf SOURCES *.cpp region/*.cpp region/stubs_${CMAKE_SYSTEM_PROCESSOR}.S
  USES perftally_perf_event)
# Joining the files changes what is inlined, and makes a region cost more instructions.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set_target_properties(perftally_perf PROPERTIES UNITY_BUILD OFF)
endif()
