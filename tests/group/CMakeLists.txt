weir_test(group weir_test_world weir::store weir::kinesis weir::server)
