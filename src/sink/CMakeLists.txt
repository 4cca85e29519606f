find_package(simdjson REQUIRED)
weir_library(sink weir::base weir::group weir::reader weir::kinesis weir::aws simdjson::simdjson)
