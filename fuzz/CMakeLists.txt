# One libFuzzer program for each parser; `make fuzz` builds and runs them.
add_custom_target(fuzzers)

function(weir_fuzzer name)
  weir_program(fuzz_${name} SOURCES ${name}.cpp target.cpp LIBRARIES weir::base ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

weir_fuzzer(aggregates weir::codec)
weir_fuzzer(lz_utf8 weir::codec)
weir_fuzzer(service_replies weir::kinesis)
weir_fuzzer(snapshots weir::reader)
