weir_library(aws weir::base AWS::aws-c-http Threads::Threads)
