//===- Checks.cpp - Checks that fail in a kernel --------------------------===//

// The first thread to fail fills in a record, which the host reads when the
// kernel has ended. A trap would cost the process its CUDA context.

#include "Kernel.h"

#include "Codegen/Common/TirToSCF.h"
#include "Codegen/Gpu/Marks.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::tir;

/// The words of the record: whether it is taken, by which check, and then the
/// values of that.
static constexpr int64_t kTaken = 0, kCheck = 1, kValues = 2;

static int64_t countWords(Type type) {
  auto list = dyn_cast<VectorType>(type);
  return list ? list.getNumElements() : 1;
}

static void writeRecord(CheckOp check, int64_t number, Value record) {
  IRRewriter rewriter(check);
  widenValues(rewriter, check);
  ImplicitLocOpBuilder b(check.getLoc(), check);
  auto word = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, value, 64);
  };
  auto branch = scf::IfOp::create(b, check.getCondition(), /*withElse=*/true);
  b.setInsertionPointToStart(branch.elseBlock());
  Value before = memref::AtomicRMWOp::create(
      b, arith::AtomicRMWKind::assign, word(1), record,
      ValueRange(arith::ConstantIndexOp::create(b, kTaken)));
  auto first = scf::IfOp::create(
      b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, before, word(0)));
  // A thread that has ended holds up no barrier.
  NVVM::Exit::create(b)->setAttr(kFailureMark, b.getUnitAttr());
  b.setInsertionPointToStart(first.thenBlock());
  SmallVector<Value> words = {word(number)};
  for (Value value : check.getValues()) {
    if (isa<VectorType>(value.getType()))
      llvm::append_range(words,
                         vector::ToElementsOp::create(b, value).getElements());
    else
      words.push_back(b.createOrFold<arith::BitcastOp>(b.getI64Type(), value));
  }
  for (auto [position, value] : llvm::enumerate(words))
    StoreOp::create(b, value, record,
                    IndexExpr(kCheck + static_cast<int64_t>(position)));
}

static void readRecord(ImplicitLocOpBuilder b, CheckOp check, int64_t number,
                       Value record) {
  b.setLoc(check.getLoc());
  int64_t next = kCheck;
  auto read = [&]() -> Value {
    return LoadOp::create(b, record, IndexExpr(next++));
  };
  Value found = read();
  Value isOther =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ne, found,
                            arith::ConstantIntOp::create(b, number, 64));
  SmallVector<Value> values;
  for (Type type : check.getValues().getTypes()) {
    SmallVector<Value> words;
    std::generate_n(std::back_inserter(words), countWords(type), read);
    values.push_back(isa<VectorType>(type)
                         ? vector::FromElementsOp::create(b, type, words)
                         : b.createOrFold<arith::BitcastOp>(type, words[0]));
  }
  CheckOp::create(b, isOther, check.getMessage(), values);
}

void tir::reportChecks(gpu::LaunchOp launch) {
  SmallVector<CheckOp> checks;
  int64_t size = kValues;
  launch.walk([&](CheckOp check) {
    checks.push_back(check);
    size = std::max(
        size,
        llvm::sum_of(llvm::map_range(check.getValues().getTypes(), countWords),
                     kValues));
  });
  if (checks.empty())
    return;
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  Value record = AllocBufferOp::create(b, MemRefType::get(size, b.getI64Type()),
                                       "failure", Scope::Global, ValueRange());
  Value zero = arith::ConstantIntOp::create(b, 0, 64);
  StoreOp::create(b, zero, record, IndexExpr(kTaken));
  b.setInsertionPointAfter(launch);
  Value isTaken =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ne,
                            LoadOp::create(b, record, IndexExpr(kTaken)), zero);
  b.setInsertionPointToStart(scf::IfOp::create(b, isTaken).thenBlock());
  for (auto [number, check] : llvm::enumerate(checks)) {
    writeRecord(check, static_cast<int64_t>(number), record);
    readRecord(b, check, static_cast<int64_t>(number), record);
    check.erase();
  }
}
