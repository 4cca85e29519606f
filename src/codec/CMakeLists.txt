find_package(hwy REQUIRED)
find_package(zstd REQUIRED)
find_package(libdeflate REQUIRED)
weir_library(codec weir::base hwy::hwy zstd::libzstd
  $<IF:$<TARGET_EXISTS:libdeflate::libdeflate_shared>,libdeflate::libdeflate_shared,libdeflate::libdeflate_static>)
weir_always_optimise(md5.cpp md5_lanes.cpp)
# With these checks the unrolled kernels take minutes to compile. AddressSanitizer still watches them.
set_property(SOURCE md5_lanes.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined,thread)
