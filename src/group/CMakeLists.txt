weir_library(group weir::base $<TARGET_NAME_IF_EXISTS:weir_reader> $<TARGET_NAME_IF_EXISTS:weir_store> $<TARGET_NAME_IF_EXISTS:weir_kinesis>)
