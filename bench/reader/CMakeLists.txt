weir_benchmark(reader_backlog_server SOURCES backlog_server.cpp LIBRARIES weir::server weir::base)
weir_benchmark(reader_bench SOURCES reader_bench.cpp LIBRARIES weir::reader weir::kinesis weir::aws weir::base)
