# Through the shared library, as its users get it.
perftally_test(library_test LABEL unit SOURCES counters_test.cpp regions_test.cpp USES perftally)
perftally_test(region_table_test LABEL unit SOURCES region_table_test.cpp
  USES perftally_counting rapidcheck)

find_package(benchmark REQUIRED)
add_executable(counted_benchmarks counted_benchmarks.cpp)
target_compile_options(counted_benchmarks PRIVATE -O2 ${perftally_warnings})
target_link_libraries(counted_benchmarks PRIVATE perftally benchmark::benchmark)
perftally_test(benchmark_test LABEL host SOURCES benchmark_test.cpp RUNS counted_benchmarks)
