weir_library(group weir::base weir::reader weir::store weir::kinesis)

# These small files share most of their headers, so they compile much faster a few at a time.
set_target_properties(weir_group PROPERTIES UNITY_BUILD ${WEIR_PRECOMPILE} UNITY_BUILD_BATCH_SIZE 7)
