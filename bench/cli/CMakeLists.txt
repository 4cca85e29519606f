weir_benchmark(cli_baseline SOURCES baseline.cpp LIBRARIES weir::weir)
