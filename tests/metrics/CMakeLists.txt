perftally_test(ratios_test LABEL unit SOURCES ratios_test.cpp USES perftally_tool rapidcheck)
perftally_test(selection_test LABEL host SOURCES selection_test.cpp USES perftally_metrics)
