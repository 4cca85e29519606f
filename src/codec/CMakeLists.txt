find_package(hwy REQUIRED)
weir_library(codec weir::base hwy::hwy)
weir_always_optimise(md5.cpp md5_lanes.cpp)
