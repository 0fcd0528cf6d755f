# Headers that only lib/ needs are included by their path from here.
include_directories("${CMAKE_CURRENT_SOURCE_DIR}")

add_subdirectory(Support)
add_subdirectory(Target)
add_subdirectory(Dialect/Tir/IR)
add_subdirectory(Dialect/Tir/Analysis)
add_subdirectory(Schedule)
add_subdirectory(Dialect/Tir/TransformOps)
add_subdirectory(Dialect/Tir/Transforms)
add_subdirectory(Conversion)
add_subdirectory(Pipelines)
add_subdirectory(Execution)
