perftally_test(merge_test LABEL host)
