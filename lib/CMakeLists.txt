add_subdirectory(Dialect/Tir/IR)
add_subdirectory(Dialect/Tir/Analysis)
add_subdirectory(Schedule)
