perftally_test(os_test LABEL unit USES rapidcheck)
