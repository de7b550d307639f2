if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  perftally_test(ledger_test LABEL host USES perftally_tool RUNS subject)
endif()
