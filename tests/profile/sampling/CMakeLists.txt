perftally_test(sampling_test LABEL unit SOURCES sampling_test.cpp USES perftally_sampling)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  perftally_test(skid_test LABEL host SOURCES skid_test.cpp call_tree.S
    USES perftally_sampling perf_file_builder)
endif()
