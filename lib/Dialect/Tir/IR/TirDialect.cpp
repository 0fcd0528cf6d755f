//===- TirDialect.cpp - The dialect and its interfaces --------------------===//

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::tir;

#include "tir/Dialect/Tir/IR/TirDialect.cpp.inc"
#include "tir/Dialect/Tir/IR/TirEnums.cpp.inc"
#include "tir/Dialect/Tir/IR/TirInterfaces.cpp.inc"

/// Raise this whenever an op's operands or attributes change, and convert the
/// older forms in `upgradeFromVersion`.
static constexpr uint64_t kBytecodeVersion = 1;

namespace {

struct TirVersion : DialectVersion {};

struct TirBytecode : BytecodeDialectInterface {
  explicit TirBytecode(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(kBytecodeVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version > kBytecodeVersion) {
      reader.emitError() << "the file holds version " << version
                         << " of the tir dialect, and this build reads up to "
                         << kBytecodeVersion << ": use a newer tir-mlir";
      return nullptr;
    }
    return std::make_unique<TirVersion>();
  }
};

struct TirInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Region *, Region *source, bool,
                       IRMapping &) const override {
    return source->hasOneBlock();
  }

  bool isLegalToInline(Operation *, Region *, bool,
                       IRMapping &) const override {
    return true;
  }
};

} // namespace

void TirDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "tir/Dialect/Tir/IR/TirOps.cpp.inc"
      >();
  addInterfaces<TirBytecode, TirInliner>();
}

Operation *TirDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                           Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
