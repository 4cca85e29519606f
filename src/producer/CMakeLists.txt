weir_library(producer weir::base weir::codec weir::kinesis weir::payload)
