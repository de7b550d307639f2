perftally_layer(run
  SOURCES
    availability.cpp child.cpp control.cpp doctor.cpp one_run.cpp process_state.cpp repeats.cpp
    report.cpp resource_usage.cpp sections.cpp selftest.cpp stat.cpp stat_checks.cpp
    stdin_watch.cpp watch.cpp
  USES perftally_counting)
# Its known answers are counts of instructions, so they must not depend on the build type.
set_source_files_properties(selftest.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
