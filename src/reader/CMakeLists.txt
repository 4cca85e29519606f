weir_library(reader weir::payload weir::kinesis weir::codec weir::base)
