weir_benchmark(aggregation_bench SOURCES aggregation.cpp LIBRARIES weir::codec weir::base)
weir_benchmark(quota_bench SOURCES quota.cpp LIBRARIES weir::producer weir::kinesis weir::server weir::base)
