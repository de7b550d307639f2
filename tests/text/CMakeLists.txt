perftally_test(table_test LABEL unit USES perftally_tables)
