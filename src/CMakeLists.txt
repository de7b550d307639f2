add_subdirectory(base)
add_subdirectory(os)
add_subdirectory(events)
add_subdirectory(metrics)
perftally_layer(tables SOURCES text/tables/*.cpp USES perftally_metrics)
add_subdirectory(engines)
add_subdirectory(counting)
add_subdirectory(capi)

# libperftally ends here.
if(NOT PERFTALLY_TOOL)
  return()
endif()

add_subdirectory(perfdata)
add_subdirectory(engines/bpf)
add_subdirectory(profile)

# All that only the tool uses.
perftally_layer(tool
  SOURCES
    text/*.cpp text/html/*.cpp launch/*.cpp launch/*/*.cpp results/*.cpp results/*/*.cpp
    engines/*/task/*.cpp engines/soft/functions/*.cpp measure/*.cpp measure/*/*.cpp
    cli/*.cpp commands/*/*.cpp commands/*/*/*.cpp
  EXCEPT cli/main.cpp
  USES perftally_counting perftally_bpf perftally_profile perftally_sampling
  PRIVATE nlohmann_json::nlohmann_json)
# Tests link their own in place of it.
set_source_files_properties(measure/cpus/open_meter.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Their known answers are counts of instructions, so they must not depend on the build type.
set_source_files_properties(commands/selftest/selftest.cpp commands/selftest/selftest_direct.cpp
  PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")

# Static, since each shared library would slow every start of the tool.
find_library(LIBEVENT_HTTP libevent_extra.a REQUIRED)
find_library(LIBEVENT_CORE libevent_core.a REQUIRED)
target_link_libraries(perftally_tool PRIVATE ${LIBEVENT_HTTP} ${LIBEVENT_CORE})

perftally_embed(text/html/page.cpp text/html/page.html text/html/page.css text/html/page.js)
perftally_embed(commands/report/html.cpp
  commands/report/flame.html commands/report/flame.css commands/report/flame.js)
perftally_embed(commands/compare/views/html.cpp commands/compare/views/compare.css)

# The tool holds its own copy of the library, so it runs from wherever it is put.
perftally_layer(main SOURCES cli/main.cpp USES perftally_tool)
add_executable(perftally_cli $<TARGET_OBJECTS:perftally_main>)
set_target_properties(perftally_cli PROPERTIES OUTPUT_NAME perftally)
target_link_libraries(perftally_cli PRIVATE perftally_tool)
target_link_options(perftally_cli PRIVATE LINKER:--gc-sections)
