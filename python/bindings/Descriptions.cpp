//===- Descriptions.cpp - Loops and blocks as plain data ------------------===//

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/IR/ElementTypes.h"
#include "Dialect/Tir/IR/Signedness.h"
#include "OwnedContext.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Schedule/Primitives.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::python;

/// The name, the shape and the dtype of each. A dynamic size is None.
static nb::list describeBuffers(ValueRange buffers) {
  nb::list list;
  for (Value buffer : buffers) {
    auto type = dyn_cast<MemRefType>(buffer.getType());
    if (!type)
      continue;
    nb::list shape;
    for (const IndexExpr &size : getShape(buffer))
      shape.append(size.asConstant());
    const ElementType *element =
        findElementType(getElementTypeOrSelf(getDeclaredType(buffer)));
    list.append(nb::make_tuple(toPython(getBufferName(buffer)),
                               nb::tuple(shape), element ? element->name : ""));
  }
  return list;
}

nb::dict python::describeOp(Operation *op) {
  nb::dict fields;
  Attribute annotations = op->getAttr(kAnnotationsAttr);
  fields["annotations"] = annotations ? toPython(annotations) : nb::dict();
  if (auto loop = dyn_cast<ForOp>(op)) {
    fields["loop_var"] = toPython(loop.getLoopName());
    fields["extent"] = resolve(loop.getExtent()).asConstant();
    fields["kind"] = toPython(stringifyEnum(loop.getKind()));
    fields["thread_binding"] =
        loop.getThread() ? toPython(loop.getThreadAttr()) : nb::none();
  } else if (auto block = dyn_cast<BlockOp>(op)) {
    nb::list iterators;
    for (const Iterator &iterator : block.getIterators())
      iterators.append(nb::make_tuple(toPython(iterator.name),
                                      resolve(iterator.extent).asConstant(),
                                      iterator.isReduce));
    fields["name_hint"] = toPython(block.getBlockName());
    fields["iter_vars"] = iterators;
    fields["reads"] = describeBuffers(getBuffers(block, /*isWrite=*/false));
    fields["writes"] = describeBuffers(getBuffers(block, /*isWrite=*/true));
    fields["has_init"] = static_cast<bool>(block.getInit());
  } else {
    nb::list loops;
    op->walk<WalkOrder::PreOrder>(
        [&](ForOp inner) { loops.append(toPython(inner.getLoopName())); });
    fields["params"] =
        describeBuffers(cast<FunctionOpInterface>(op).getArguments());
    fields["loops"] = loops;
  }
  return fields;
}
