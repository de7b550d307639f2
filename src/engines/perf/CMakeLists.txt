perftally_layer(perf SOURCES *.cpp stubs_${CMAKE_SYSTEM_PROCESSOR}.S USES perftally_events)
