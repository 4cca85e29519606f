find_package(libdeflate REQUIRED)
find_package(simdjson REQUIRED)
find_package(simdutf REQUIRED)
weir_library(kinesis weir::aws weir::codec weir::base simdjson::simdjson simdutf::simdutf
  $<IF:$<TARGET_EXISTS:libdeflate::libdeflate_shared>,libdeflate::libdeflate_shared,libdeflate::libdeflate_static>)
weir_always_optimise(record_json.cpp record_scanner.cpp)
