weir_library(group weir::base weir::reader weir::store weir::kinesis)
