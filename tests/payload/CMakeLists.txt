weir_test(payload weir::payload weir::codec weir::kinesis)
