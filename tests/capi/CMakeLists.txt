# Through the shared library, as its users get it.
perftally_test(capi_test LABEL unit USES perftally)
