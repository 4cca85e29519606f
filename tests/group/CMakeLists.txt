weir_test(group weir_test_world weir::store weir::kinesis weir::server)
set_target_properties(group_test PROPERTIES UNITY_BUILD ${WEIR_PRECOMPILE} UNITY_BUILD_BATCH_SIZE 4)
