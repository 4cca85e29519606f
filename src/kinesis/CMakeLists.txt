find_package(simdjson REQUIRED)
find_package(simdutf REQUIRED)
weir_library(kinesis weir::aws weir::codec weir::base AWS::aws-c-event-stream simdjson::simdjson simdutf::simdutf)
weir_always_optimise(record_json.cpp record_scanner.cpp)
