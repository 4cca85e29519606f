find_package(simdjson REQUIRED)
weir_library(sink weir::base weir::weir simdjson::simdjson)
