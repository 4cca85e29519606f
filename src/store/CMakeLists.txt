find_package(SQLite3 REQUIRED)
weir_library(store weir::base $<TARGET_NAME_IF_EXISTS:weir_aws> weir::kinesis SQLite3::SQLite3)
