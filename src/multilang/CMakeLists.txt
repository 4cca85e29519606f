weir_library(multilang weir::group weir::store weir::reader weir::kinesis weir::base)
