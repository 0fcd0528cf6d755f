//===- BuiltInIntrinsics.cpp - The intrinsics that have a name ------------===//

#include "tir/Dialect/Tir/Analysis/Intrinsic.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tir;

/// {0}, {1} and {2} are the sizes, {3} the type, and {4} is "f" or "i".
static constexpr const char *kContract = R"mlir(
!A = memref<{0}x{2}x{3}>
!B = memref<{2}x{1}x{3}>
!C = memref<{0}x{1}x{3}>
func.func @description(%A: !A, %B: !B, %C: !C) {{
  tir.for %i in {0} {{ tir.for %j in {1} {{ tir.for %k in {2} {{
    %c = tir.load %C[%i, %j] : !C
    %a = tir.load %A[%i, %k] : !A
    %b = tir.load %B[%k, %j] : !B
    %product = arith.mul{4} %a, %b : {3}
    %sum = arith.add{4} %c, %product : {3}
    tir.store %sum, %C[%i, %j] : !C
  } } }
  return
}
func.func @implementation(%A: !A, %B: !B, %C: !C) {{
  %0 = arith.constant 0 : index
  %none = ub.poison : {3}
  %a = vector.transfer_read %A[%0, %0], %none {{in_bounds = [true, true]} : !A, vector<{0}x{2}x{3}>
  %b = vector.transfer_read %B[%0, %0], %none {{in_bounds = [true, true]} : !B, vector<{2}x{1}x{3}>
  %c = vector.transfer_read %C[%0, %0], %none {{in_bounds = [true, true]} : !C, vector<{0}x{1}x{3}>
  %sum = vector.contract {{
    indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                     affine_map<(i, j, k) -> (i, j)>],
    iterator_types = ["parallel", "parallel", "reduction"]
  } %a, %b, %c : vector<{0}x{2}x{3}>, vector<{2}x{1}x{3}> into vector<{0}x{1}x{3}>
  vector.transfer_write %sum, %C[%0, %0] {{in_bounds = [true, true]} : vector<{0}x{1}x{3}>, !C
  return
}
)mlir";

std::optional<std::string> Intrinsic::getBuiltIn(StringRef name) {
  constexpr unsigned kMaxSize = 64;
  auto consumeSize = [&](unsigned &size, StringRef separator) {
    return !name.consumeInteger(10, size) && size >= 1 && size <= kMaxSize &&
           name.consume_front(separator);
  };
  unsigned rows = 0, columns = 0, depth = 0;
  if (!name.consume_front("contract_") || !consumeSize(rows, "x") ||
      !consumeSize(columns, "x") || !consumeSize(depth, "_") ||
      !llvm::is_contained<StringRef>({"f32", "f64", "i8", "i16", "i32", "i64"},
                                     name))
    return std::nullopt;
  return llvm::formatv(kContract, rows, columns, depth, name, name.front())
      .str();
}
