# A program whose functions, lines and inlined calls are known. Its flags are its own.
add_executable(report_subject subject.c)
target_compile_options(report_subject PRIVATE -O1 -g -fno-omit-frame-pointer -fno-sanitize=all)

perftally_test(profile_report_test LABEL host
  SOURCES report_test.cpp page_test.cpp
  USES perftally_tool perf_file_builder)
add_dependencies(profile_report_test report_subject)
