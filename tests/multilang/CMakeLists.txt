weir_test(multilang weir::multilang)
