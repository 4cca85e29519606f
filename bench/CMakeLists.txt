# Each directory holds the programs of one benchmark; `make bench` builds and runs them.
add_custom_target(benchmarks)

function(weir_benchmark name)
  weir_program(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/bench)
  add_dependencies(benchmarks ${name})
endfunction()

weir_add_subdirectories()
