perftally_test(packaging_test LABEL host SOURCES packages_test.cpp project_test.cpp
  RUNS perftally_sampler)
if(TARGET perftally_manual)
  add_dependencies(packaging_test perftally_manual)
endif()

# The guest borrows the host's dpkg.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  perftally_test(dpkg_test LABEL lab SOURCES dpkg_test.cpp)
endif()
