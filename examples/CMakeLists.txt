# Each example is compiled here and run by a test.
weir_program(produce_example SOURCES produce.cpp LIBRARIES weir::weir)
find_package(SQLite3 REQUIRED)
weir_program(exact_totals SOURCES exact_totals.cpp LIBRARIES weir::weir SQLite3::SQLite3)
weir_program(consume_example SOURCES consume.cpp LIBRARIES weir::weir)

find_package(GTest REQUIRED)
weir_program(fault_example SOURCES fault_test.cpp LIBRARIES weir::weir weir::server GTest::gtest_main)
add_test(NAME examples.fault COMMAND fault_example)
set_tests_properties(examples.fault PROPERTIES
  ENVIRONMENT "AWS_ACCESS_KEY_ID=test;AWS_SECRET_ACCESS_KEY=test;AWS_REGION=us-east-1;AWS_EC2_METADATA_DISABLED=true")
