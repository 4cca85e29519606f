weir_test(base)
