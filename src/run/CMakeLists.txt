perftally_layer(run
  SOURCES
    availability.cpp child.cpp control.cpp doctor.cpp engine_choice.cpp fixed_environment.cpp
    one_run.cpp path_search.cpp process_state.cpp program.cpp repeatable.cpp repeats.cpp report.cpp
    resource_usage.cpp sections.cpp selftest.cpp stat.cpp stat_checks.cpp stdin_watch.cpp
    translation.cpp watch.cpp
  USES perftally_counting)
# Its known answers are counts of instructions, so they must not depend on the build type.
set_source_files_properties(selftest.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
