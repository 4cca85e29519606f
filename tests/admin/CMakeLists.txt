weir_test(admin weir::admin weir::weir weir::server weir::codec)
