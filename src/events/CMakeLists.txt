# Only libpfm's header is needed to build: the library is loaded when a name calls for it.
find_path(LIBPFM_INCLUDE_DIR perfmon/pfmlib_perf_event.h REQUIRED)

perftally_layer(events SOURCES *.cpp */*.cpp
  USES perftally_os perftally_pmu
  PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(perftally_events SYSTEM PRIVATE ${LIBPFM_INCLUDE_DIR})
