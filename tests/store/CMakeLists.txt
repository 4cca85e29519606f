weir_test(store weir::store weir::kinesis)
