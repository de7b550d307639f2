perftally_test(views_test LABEL unit SOURCES views_test.cpp USES perftally_tool rapidcheck)
perftally_test(sums_and_notes_test LABEL unit SOURCES measurement_sum_test.cpp note_kinds_test.cpp
  USES perftally_tool)
perftally_test(first_release_test LABEL host SOURCES first_release_test.cpp)
