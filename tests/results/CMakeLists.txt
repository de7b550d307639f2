perftally_test(views_test LABEL unit SOURCES views_test.cpp USES perftally_tool rapidcheck)
perftally_test(first_release_test LABEL host SOURCES first_release_test.cpp)
