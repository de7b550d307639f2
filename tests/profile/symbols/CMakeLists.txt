add_executable(symbols_busy programs/busy.cpp)
target_compile_options(symbols_busy PRIVATE -O2 -g -fno-omit-frame-pointer -fno-sanitize=all)
target_link_options(symbols_busy PRIVATE -fno-sanitize=all -fuse-ld=bfd)

perftally_test(symbolizer_test LABEL unit SOURCES symbolizer_test.cpp
  USES perftally_symbols RUNS symbols_busy)
target_compile_definitions(symbolizer_test PRIVATE "BUSY=\"$<TARGET_FILE:symbols_busy>\"")

perftally_test(debug_forms_test LABEL host SOURCES debug_forms_test.cpp USES perf_file_builder)
