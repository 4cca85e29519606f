weir_benchmark(weir_contender SOURCES contender.cpp floor.cpp
  LIBRARIES weir::group weir::store weir::producer weir::reader weir::kinesis weir::aws weir::base)
