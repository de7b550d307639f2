perftally_test(lab_test LABEL lab
  SOURCES library_test.cpp tool_test.cpp
    serve_test.cpp)

perftally_test(bpf_test LABEL lab
  SOURCES bpf_test.cpp
  USES rapidcheck)

perftally_test(lab_system_wide_test LABEL lab
  SOURCES system_wide_test.cpp)
