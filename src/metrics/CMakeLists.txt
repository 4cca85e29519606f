weir_library(metrics weir::base Threads::Threads)
