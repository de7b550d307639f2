perftally_test(script_test LABEL host USES perf_file_builder)
