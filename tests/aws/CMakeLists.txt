weir_test(aws weir::aws weir::kinesis)
