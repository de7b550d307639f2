perftally_test(base_test LABEL unit)
