# Each example is compiled here and run by a test.
weir_program(produce_example SOURCES produce.cpp LIBRARIES weir::weir)
find_package(SQLite3 REQUIRED)
weir_program(exact_totals SOURCES exact_totals.cpp LIBRARIES weir::weir SQLite3::SQLite3)
weir_program(consume_example SOURCES consume.cpp LIBRARIES weir::weir)
