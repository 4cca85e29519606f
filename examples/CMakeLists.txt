# Each example is compiled here and run by a test.
weir_program(produce_example SOURCES produce.cpp LIBRARIES weir::weir)
