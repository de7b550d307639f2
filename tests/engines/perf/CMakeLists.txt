perftally_test(perf_engine_test LABEL unit
  SOURCES cpu_meter_test.cpp real_kernel_test.cpp scaling_test.cpp session_test.cpp
  USES perftally_counting rapidcheck)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(perf_engine_test PRIVATE x86_reads_test.cpp)
endif()
perftally_test(host_pmu_test LABEL host SOURCES hardware_test.cpp RUNS subject)
