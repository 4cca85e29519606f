find_package(SQLite3 REQUIRED)
weir_library(store weir::base weir::aws weir::kinesis SQLite3::SQLite3)
