perftally_test(hardware_test LABEL unit SOURCES planning_test.cpp self_check_test.cpp
  USES perftally_counting)

perftally_test(hardware_tool_test LABEL host SOURCES real_check_test.cpp tool_test.cpp
  USES perftally_perf)
