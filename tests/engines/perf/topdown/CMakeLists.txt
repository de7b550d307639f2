# Not `unit`: these single-step the edges, which a sanitizer would only make longer.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  perftally_test(topdown_test LABEL host
    SOURCES guest_test.cpp long_run_test.cpp metrics_test.cpp model.cpp slots_test.cpp
    USES perftally_capi perftally_tool)
endif()
