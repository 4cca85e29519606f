weir_library(payload weir::base weir::codec weir::kinesis)
