//===- Complex.cpp - Scalars that may be complex --------------------------===//

#include "Complex.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;

Type tir::getPartType(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

Value tir::createConstant(OpBuilder &builder, Location loc, Type type,
                          TypedAttr part) {
  if (!isa<ComplexType>(type))
    return arith::ConstantOp::create(builder, loc, part);
  // A program can move complex numbers without any op of their dialect.
  builder.getContext()->loadDialect<complex::ComplexDialect>();
  return complex::ConstantOp::create(builder, loc, type,
                                     builder.getArrayAttr({part, part}));
}
