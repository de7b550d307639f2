perftally_layer(run
  SOURCES *.cpp */*.cpp
  USES perftally_counting perftally_bpf perftally_profile perftally_sampling)
target_link_libraries(perftally_run PRIVATE nlohmann_json::nlohmann_json)
# Tests link their own in its place.
set_source_files_properties(meter_choice.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Their known answers are counts of instructions, so they must not depend on the build type.
set_source_files_properties(selftest.cpp selftest_direct.cpp
  PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

# Static, since each shared library would slow every start of the tool.
find_library(LIBEVENT_HTTP libevent_extra.a REQUIRED)
find_library(LIBEVENT_CORE libevent_core.a REQUIRED)
target_link_libraries(perftally_run PRIVATE ${LIBEVENT_HTTP} ${LIBEVENT_CORE})
