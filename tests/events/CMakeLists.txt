perftally_test(events_test LABEL unit
  SOURCES
    machine_test.cpp names_test.cpp plan_test.cpp portable_test.cpp rules_test.cpp tables_test.cpp
  USES perftally_events rapidcheck)
