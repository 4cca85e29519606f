weir_test(model weir_test_fakes weir::model weir::codec)
