weir_program(library_consumer SOURCES library_consumer.cpp LIBRARIES weir::weir)
