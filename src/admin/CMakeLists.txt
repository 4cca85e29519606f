weir_library(admin weir::group weir::store weir::reader weir::kinesis weir::base)
