weir_test(kinesis weir::kinesis weir::aws AWS::aws-checksums)
