perftally_layer(perf
  SOURCES
    attributes.cpp diagnosis.cpp opener.cpp region_decoder.cpp region_reader.cpp ring.cpp
    scaling.cpp session.cpp stubs_${CMAKE_SYSTEM_PROCESSOR}.S thread_log.cpp trial.cpp
  USES perftally_events)
