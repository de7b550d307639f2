perftally_layer(direct
  SOURCES
    access.cpp diagnosis.cpp module_access.cpp msr_access.cpp pin.cpp region_reader.cpp
    requests.cpp sequences.S session.cpp shared_bank.cpp sibling.cpp
  USES perftally_events perftally_pmu
  PRIVATE Threads::Threads)
