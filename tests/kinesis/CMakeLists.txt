weir_test(kinesis weir::kinesis $<TARGET_NAME_IF_EXISTS:weir_aws> AWS::aws-checksums)
