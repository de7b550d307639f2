perftally_test(assign_test LABEL unit USES perftally_assign)
