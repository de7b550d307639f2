perftally_layer(direct SOURCES *.cpp region/*.cpp region/*.S
  USES perftally_perf_event perftally_pmu
  PRIVATE Threads::Threads)
