weir_test(reader weir::reader weir::kinesis weir::aws weir::codec weir::server weir_test_fakes)
