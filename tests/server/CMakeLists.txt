weir_test(server weir::server weir::model weir::kinesis)
