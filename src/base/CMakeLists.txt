find_package(simdjson REQUIRED)
find_package(simdutf REQUIRED)
weir_library(base simdjson::simdjson simdutf::simdutf Threads::Threads)
weir_always_optimise(json_parse.cpp text.cpp)
