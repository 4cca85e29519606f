weir_library(aws weir::base AWS::aws-c-http AWS::aws-c-sdkutils Threads::Threads)
