# What Kinesis does, with no I/O and no clock. The local server and the simulator both run it.
weir_library(model weir::base weir::codec)
