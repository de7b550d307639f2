perftally_test(inputs_test LABEL host SOURCES limits_test.cpp perf_output_test.cpp
  USES fmt::fmt nlohmann_json::nlohmann_json)
add_dependencies(inputs_test perftally_cli)
