find_package(hwy REQUIRED)
find_package(zstd REQUIRED)
find_package(libdeflate REQUIRED)
weir_library(codec weir::base hwy::hwy zstd::libzstd
  $<IF:$<TARGET_EXISTS:libdeflate::libdeflate_shared>,libdeflate::libdeflate_shared,libdeflate::libdeflate_static>)
weir_always_optimise(md5.cpp md5_lanes.cpp)
