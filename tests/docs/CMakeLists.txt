perftally_test(docs_links_test LABEL unit SOURCES links_test.cpp markdown.cpp)

# Two of the pages build against an installed copy of the library.
perftally_test(docs_guides_test LABEL host SOURCES guides_test.cpp guide.cpp markdown.cpp
  RUNS perftally_sampler)
if(TARGET perftally_manual)
  add_dependencies(docs_guides_test perftally_manual)
endif()

# The guest borrows the host's curl.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  perftally_test(docs_fleet_test LABEL lab SOURCES fleet_test.cpp guide.cpp markdown.cpp
    RUNS perftally_cli perftally)
endif()
