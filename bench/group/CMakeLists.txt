weir_benchmark(bench_large_group SOURCES large_group.cpp LIBRARIES weir_test_world)
target_include_directories(bench_large_group PRIVATE ${PROJECT_SOURCE_DIR}/tests)
