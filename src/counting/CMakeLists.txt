perftally_layer(counting SOURCES *.cpp *.S
  USES perftally_direct perftally_soft perftally_metrics Threads::Threads)
set_source_files_properties(bare_edges.cpp PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(counts.cpp PROPERTIES
  COMPILE_DEFINITIONS PERFTALLY_VERSION="${PROJECT_VERSION}")
