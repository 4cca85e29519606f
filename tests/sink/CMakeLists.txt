weir_test(sink weir::sink weir::weir weir::server)
