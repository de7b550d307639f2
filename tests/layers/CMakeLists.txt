perftally_test(layers_test LABEL unit)
