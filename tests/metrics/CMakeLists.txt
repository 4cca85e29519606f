weir_test(metrics weir::metrics)
