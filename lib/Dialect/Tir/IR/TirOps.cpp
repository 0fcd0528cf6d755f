//===- TirOps.cpp - Builders and accessors of the ops ---------------------===//

#include "tir/Dialect/Tir/IR/Tir.h"

#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::tir;

#define GET_OP_CLASSES
#include "tir/Dialect/Tir/IR/TirOps.cpp.inc"

std::string tir::getBufferName(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  if (auto alloc = buffer.getDefiningOp<AllocBufferOp>())
    return alloc.getBufferName().str();
  if (auto global = buffer.getDefiningOp<memref::GetGlobalOp>())
    return global.getName().str();
  if (auto name =
          dyn_cast_if_present<StringAttr>(getArgumentAttr(buffer, kNameAttr)))
    return name.str();
  if (auto named = dyn_cast<NameLoc>(buffer.getLoc()))
    return named.getName().str();
  if (auto argument = dyn_cast<BlockArgument>(buffer))
    return "arg" + std::to_string(argument.getArgNumber());
  return "buffer";
}

template <typename OpTy>
static void addExprs(OperationState &state, ArrayRef<IndexExpr> exprs) {
  auto [map, symbols] = toAffineMap(state.getContext(), exprs);
  state.getOrAddProperties<typename OpTy::Properties>().map =
      AffineMapAttr::get(map);
  state.addOperands(symbols);
}

static void addBody(OpBuilder &builder, OperationState &state,
                    unsigned numArguments) {
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(state.addRegion(), {},
                      SmallVector<Type>(numArguments, builder.getIndexType()),
                      SmallVector<Location>(numArguments, state.location));
  YieldOp::create(builder, state.location);
}

static SmallVector<IndexExpr> getExprsOf(ArrayRef<Condition> conditions) {
  return llvm::map_to_vector(
      conditions, [](const Condition &condition) { return condition.expr; });
}

static SmallVector<bool> getEqualitiesOf(ArrayRef<Condition> conditions) {
  return llvm::map_to_vector(conditions, [](const Condition &condition) {
    return condition.isEquality;
  });
}

/// Pairs the last expressions with `equalities`.
static SmallVector<Condition> makeConditions(ArrayRef<IndexExpr> exprs,
                                             ArrayRef<bool> equalities) {
  SmallVector<Condition> conditions;
  for (auto [expr, isEquality] :
       llvm::zip_equal(exprs.take_back(equalities.size()), equalities))
    conditions.push_back({expr, isEquality});
  return conditions;
}

template <typename OpTy>
static OpTy getArgumentOwner(Value value) {
  auto argument = dyn_cast_if_present<BlockArgument>(value);
  return argument
             ? dyn_cast_if_present<OpTy>(argument.getOwner()->getParentOp())
             : OpTy();
}

//===----------------------------------------------------------------------===//
// ForOp
//===----------------------------------------------------------------------===//

void ForOp::build(OpBuilder &builder, OperationState &state, StringRef name,
                  const IndexExpr &extent, LoopKind kind) {
  auto &properties = state.getOrAddProperties<Properties>();
  properties.loop_name = builder.getStringAttr(name);
  properties.kind = LoopKindAttr::get(builder.getContext(), kind);
  addExprs<ForOp>(state, extent);
  addBody(builder, state, 1);
}

ForOp ForOp::getOwner(Value value) { return getArgumentOwner<ForOp>(value); }

//===----------------------------------------------------------------------===//
// BlockOp and InitOp
//===----------------------------------------------------------------------===//

/// Fills `properties` from a signature, and returns the map's expressions.
static SmallVector<IndexExpr> encodeSignature(Builder builder,
                                              BlockOp::Properties &properties,
                                              ArrayRef<Iterator> iterators,
                                              ArrayRef<Condition> predicate) {
  SmallVector<IndexExpr> exprs;
  SmallVector<StringRef> names;
  SmallVector<bool> reduces;
  for (const Iterator &iterator : iterators) {
    exprs.push_back(iterator.extent);
    names.push_back(iterator.name);
    reduces.push_back(iterator.isReduce);
  }
  for (const Iterator &iterator : iterators)
    exprs.push_back(iterator.binding);
  exprs.append(getExprsOf(predicate));
  properties.iterator_names = builder.getStrArrayAttr(names);
  properties.reduces = builder.getDenseBoolArrayAttr(reduces);
  properties.equalities =
      builder.getDenseBoolArrayAttr(getEqualitiesOf(predicate));
  return exprs;
}

void BlockOp::build(OpBuilder &builder, OperationState &state, StringRef name,
                    ArrayRef<Iterator> iterators,
                    ArrayRef<Condition> predicate) {
  auto &properties = state.getOrAddProperties<Properties>();
  properties.block_name = builder.getStringAttr(name);
  addExprs<BlockOp>(state,
                    encodeSignature(builder, properties, iterators, predicate));
  addBody(builder, state, iterators.size());
}

SmallVector<Iterator> BlockOp::getIterators() {
  SmallVector<IndexExpr> exprs = getExprs();
  size_t count = getReduces().size();
  SmallVector<Iterator> iterators;
  for (auto [i, name] :
       llvm::enumerate(getIteratorNames().getAsValueRange<StringAttr>()))
    iterators.push_back(
        {name.str(), getReduces()[i], exprs[i], exprs[count + i]});
  return iterators;
}

SmallVector<Condition> BlockOp::getPredicate() {
  return makeConditions(getExprs(), getEqualities());
}

void BlockOp::setSignature(ArrayRef<Iterator> iterators,
                           ArrayRef<Condition> predicate) {
  assert(iterators.size() == getBody()->getNumArguments());
  setExprs(encodeSignature(Builder(getContext()), getProperties(), iterators,
                           predicate));
}

InitOp BlockOp::getInit() {
  auto inits = getBody()->getOps<InitOp>();
  return inits.empty() ? InitOp() : *inits.begin();
}

BlockOp BlockOp::getOwner(Value value) {
  return getArgumentOwner<BlockOp>(value);
}

void InitOp::build(OpBuilder &builder, OperationState &state) {
  addBody(builder, state, 0);
}

SmallVector<Condition> InitOp::getConditions() {
  BlockOp block = getParentOp();
  SmallVector<Condition> conditions;
  for (auto [isReduce, iterator] :
       llvm::zip_equal(block.getReduces(), block.getBody()->getArguments()))
    if (isReduce)
      conditions.push_back(Condition::equal(IndexExpr(iterator), 0));
  return conditions;
}

//===----------------------------------------------------------------------===//
// IfOp
//===----------------------------------------------------------------------===//

void IfOp::build(OpBuilder &builder, OperationState &state,
                 ArrayRef<Condition> conditions, bool withElse) {
  state.getOrAddProperties<Properties>().equalities =
      builder.getDenseBoolArrayAttr(getEqualitiesOf(conditions));
  addExprs<IfOp>(state, getExprsOf(conditions));
  addBody(builder, state, 0);
  if (withElse)
    addBody(builder, state, 0);
  else
    state.addRegion();
}

SmallVector<Condition> IfOp::getConditions() {
  return makeConditions(getExprs(), getEqualities());
}

void IfOp::setConditions(ArrayRef<Condition> conditions) {
  setEqualities(getEqualitiesOf(conditions));
  setExprs(getExprsOf(conditions));
}

//===----------------------------------------------------------------------===//
// LoadOp, StoreOp and IndexOp
//===----------------------------------------------------------------------===//

void LoadOp::build(OpBuilder &builder, OperationState &state, Value buffer,
                   ArrayRef<IndexExpr> indices) {
  state.addOperands(buffer);
  addExprs<LoadOp>(state, indices);
  state.addTypes(cast<MemRefType>(buffer.getType()).getElementType());
}

void StoreOp::build(OpBuilder &builder, OperationState &state, Value value,
                    Value buffer, ArrayRef<IndexExpr> indices) {
  state.addOperands({value, buffer});
  addExprs<StoreOp>(state, indices);
}

void IndexOp::build(OpBuilder &builder, OperationState &state,
                    const IndexExpr &expr) {
  addExprs<IndexOp>(state, expr);
  state.addTypes(builder.getIndexType());
}

//===----------------------------------------------------------------------===//
// CheckOp
//===----------------------------------------------------------------------===//

SmallVector<std::string> CheckOp::getMessagePieces() {
  SmallVector<std::string> pieces(1);
  for (StringRef rest = getMessage(); !rest.empty();) {
    if (rest.consume_front("{}")) {
      pieces.emplace_back();
      continue;
    }
    pieces.back() += rest.front();
    rest = rest.drop_front(rest.starts_with("{{") ? 2 : 1);
  }
  return pieces;
}

std::string CheckOp::escape(StringRef text) {
  std::string escaped;
  for (char character : text)
    escaped.append(character == '{' ? 2 : 1, character);
  return escaped;
}
