weir_test(producer weir::producer weir::payload weir::codec weir::kinesis weir::server weir_test_fakes)
