perftally_test(cli_test LABEL host RUNS subject)
