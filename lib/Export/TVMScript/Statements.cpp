//===- Statements.cpp - Modules and functions as TVMScript ----------------===//

#include "TVMScript.h"

#include "Expressions.h"
#include "Layout.h"
#include "Spelling.h"

#include "Dialect/Tir/Analysis/Box.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Schedule/Primitives.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::tvmscript;

using Strings = SmallVector<std::string>;

static std::string list(ArrayRef<std::string> items) {
  return llvm::join(items, ", ");
}

namespace {
class FunctionPrinter {
public:
  FunctionPrinter(func::FuncOp function, raw_ostream &stream, unsigned indent,
                  bool isCanonical)
      : function(function), stream(stream), indent(indent),
        isCanonical(isCanonical), signature(function),
        layout(function.front(), signature.absorbed), names(isCanonical),
        expressions(signature, isCanonical) {}

  /// `name` is an identifier. With `keepsName`, the function's own is given too
  /// if it differs.
  LogicalResult print(StringRef name, bool keepsName);

private:
  void line(const Twine &text) {
    stream.indent(4 * indent) << text << '\n';
    ++lines;
  }
  std::string define(Value value, StringRef wish) {
    std::string name = names.take(wish);
    expressions.setName(value, name);
    return name;
  }
  std::string print(const IndexExpr &expr) {
    return expressions.print(expr).code;
  }
  std::string printShape(Value buffer, bool needsDtype);
  std::string printDictionary(Operation *op, StringRef name);
  SmallVector<Operation *> getStatements(Block &block);

  void printHeader(StringRef name, bool keepsName);
  /// Prints `opening`, and then what `content` prints, indented.
  void printSuite(const Twine &opening, function_ref<void()> content);
  void printBody(Block &block);
  void printStatement(Operation *op);
  void printLoop(ForOp loop);
  void printBlock(BlockOp block);
  void printIterators(BlockOp block);
  void printRegions(BlockOp block, bool isWrite);
  void printBranch(Operation *op, StringRef keyword);
  void printCheck(CheckOp check);

  func::FuncOp function;
  raw_ostream &stream;
  unsigned indent, lines = 0;
  bool isCanonical;
  Signature signature;
  Layout layout;
  Names names;
  Expressions expressions;
  DenseMap<Value, std::string> buffers;
};
} // namespace

/// Whether `value` has a name, or is made of those that have.
static bool isPlainIndex(Value value) {
  return isa<BlockArgument>(value) || getParameter(value);
}

std::string FunctionPrinter::printShape(Value buffer, bool needsDtype) {
  Strings sizes;
  for (const IndexExpr &size : getShape(buffer))
    sizes.push_back(print(size));
  if (auto alloc = buffer.getDefiningOp<AllocBufferOp>()) {
    // As written: resolved, a size would lose the iterators that it is made of.
    for (auto [dim, size] : llvm::enumerate(sizes))
      if (alloc.getType().isDynamicDim(dim))
        size = print(IndexExpr(
            alloc.getDynamicSizes()[alloc.getType().getDynamicDimIndex(dim)]));
  }
  Type element = getElementTypeOrSelf(buffer);
  return "(" + list(sizes) + (sizes.size() == 1 ? ",)" : ")") +
         (needsDtype || !element.isF32()
              ? ", " + quote(getDtypeName(element, getDeclaredSign(buffer)))
              : "");
}

/// Empty if `op` has no such attribute.
std::string FunctionPrinter::printDictionary(Operation *op, StringRef name) {
  auto dictionary = op->getAttrOfType<DictionaryAttr>(name);
  if (!dictionary || dictionary.empty())
    return "";
  std::optional<std::string> text = spellAttribute(dictionary);
  return text ? *text
              : expressions
                    .refuse(op, "has an attribute that Python cannot hold")
                    .code;
}

/// In the order in which they are printed: as in TVM, buffers come first.
SmallVector<Operation *> FunctionPrinter::getStatements(Block &block) {
  SmallVector<Operation *> statements;
  for (Operation &op : block)
    if (layout.hasLine(&op))
      statements.push_back(&op);
  std::stable_partition(
      statements.begin(), statements.end(), [&](Operation *op) {
        return isa<AllocBufferOp>(op) &&
               llvm::none_of(op->getOperands(), [&](Value size) {
                 return signature.normalize(IndexExpr(size))
                     .anyValue(std::not_fn(isPlainIndex));
               });
      });
  return statements;
}

void FunctionPrinter::printSuite(const Twine &opening,
                                 function_ref<void()> content) {
  line(opening + ":");
  llvm::SaveAndRestore deeper(indent, indent + 1);
  size_t mark = names.getMark();
  unsigned before = lines;
  content();
  if (lines == before)
    line("T.evaluate(0)");
  names.releaseSince(mark);
}

void FunctionPrinter::printBody(Block &block) {
  for (Operation *op : getStatements(block))
    printStatement(op);
}

void FunctionPrinter::printLoop(ForOp loop) {
  auto isPlain = [](ForOp candidate) {
    return candidate.getKind() == LoopKind::Serial &&
           !candidate->hasAttr(kAnnotationsAttr);
  };
  SmallVector<ForOp> nest = {loop};
  while (isPlain(loop)) {
    SmallVector<Operation *> inside = getStatements(*nest.back().getBody());
    auto inner = inside.size() == 1 ? dyn_cast<ForOp>(inside[0]) : nullptr;
    if (!inner || !isPlain(inner) ||
        signature.normalize(inner.getExtent()).anyValue([&](Value value) {
          return isDefinedIn(value, loop.getBody());
        }))
      break;
    nest.push_back(inner);
  }

  size_t mark = names.getMark();
  Strings arguments, variables;
  for (ForOp each : nest)
    arguments.push_back(print(each.getExtent()));
  for (ForOp each : nest)
    variables.push_back(define(each.getInductionVar(), each.getLoopName()));
  if (std::optional<StringRef> thread = loop.getThread())
    arguments.push_back("thread=" + quote(*thread));
  if (std::string text = printDictionary(loop, kAnnotationsAttr); !text.empty())
    arguments.push_back("annotations=" + text);
  static constexpr StringLiteral kKinds[] = {
      "T.serial", "T.parallel", "T.vectorized", "T.unroll", "T.thread_binding"};
  StringRef kind = kKinds[llvm::to_underlying(loop.getKind())];
  if (isPlain(loop))
    kind = nest.size() == 1 ? "range" : "T.grid";
  printSuite("for " + list(variables) + " in " + kind + "(" + list(arguments) +
                 ")",
             [&] { printBody(*nest.back().getBody()); });
  names.releaseSince(mark);
}

void FunctionPrinter::printIterators(BlockOp block) {
  SmallVector<Iterator> iterators = block.getIterators();
  auto isWholeLoop = [&](const Iterator &iterator) {
    ForOp loop =
        ForOp::getOwner(signature.normalize(iterator.binding).asVariable());
    IndexExpr extent = signature.normalize(iterator.extent);
    return loop && signature.normalize(loop.getExtent()) == extent &&
           !extent.anyValue(std::not_fn(isPlainIndex));
  };
  for (size_t next = 0; next < iterators.size();) {
    ArrayRef<Iterator> run =
        ArrayRef(iterators).drop_front(next).take_while(isWholeLoop);
    if (run.size() < 2)
      run = iterators[next];
    Strings variables, bindings;
    std::string kinds;
    for (const Iterator &iterator : run) {
      bindings.push_back(print(iterator.binding));
      kinds += iterator.isReduce ? 'R' : 'S';
      variables.push_back(
          define(block.getBody()->getArgument(next++), iterator.name));
    }
    line(list(variables) + " = T.axis." +
         (run.size() > 1
              ? "remap(" + quote(kinds) + ", [" + list(bindings) + "])"
              : (run[0].isReduce ? "reduce(" : "spatial(") +
                    list({print(run[0].extent), bindings[0]}) + ")"));
  }
}

void FunctionPrinter::printRegions(BlockOp block, bool isWrite) {
  Strings regions;
  Accesses accesses =
      isCanonical ? Accesses() : collectAccesses(block, block.getBody());
  for (Value buffer :
       isCanonical ? SmallVector<Value>() : getBuffers(block, isWrite)) {
    SmallVector<Footprint, 0> footprints;
    for (const Access &access : accesses)
      if (access.isElement && access.buffer == buffer &&
          access.isWrite == isWrite)
        footprints.push_back(access);
    SmallVector<IndexExpr> shape = getShape(buffer);
    Box box = computeBox(footprints, &block.getBody()->front(), shape);
    Strings spans;
    for (auto [span, size] : llvm::zip_equal(box.spans, shape)) {
      auto isPlain = [](const IndexExpr &expr) {
        return expr.isValid() && !expr.anyValue(std::not_fn(isPlainIndex));
      };
      if (!isPlain(span.min) || !isPlain(span.min + span.extent))
        spans.push_back(isPlain(size) ? "0:" + print(size) : ":");
      else if (span.extent == 1)
        spans.push_back(print(span.min));
      else
        spans.push_back(print(span.min) + ":" + print(span.min + span.extent));
    }
    regions.push_back(buffers.lookup(buffer) + "[" +
                      (spans.empty() ? "()" : list(spans)) + "]");
  }
  line((isWrite ? "T.writes(" : "T.reads(") + list(regions) + ")");
}

void FunctionPrinter::printBlock(BlockOp block) {
  std::string name = quote(isCanonical ? "" : block.getBlockName());
  printSuite("with T.block(" + name + ")", [&] {
    printIterators(block);
    if (!block.getEqualities().empty())
      line("T.where(" + expressions.print(block.getPredicate()).code + ")");
    printRegions(block, /*isWrite=*/false);
    printRegions(block, /*isWrite=*/true);
    if (std::string text = printDictionary(block, kAnnotationsAttr);
        !text.empty())
      line("T.block_attr(" + text + ")");
    printBody(*block.getBody());
  });
}

void FunctionPrinter::printBranch(Operation *op, StringRef keyword) {
  auto branch = dyn_cast<IfOp>(op);
  Text condition = branch ? expressions.print(branch.getConditions())
                          : expressions.print(op->getOperand(0));
  printSuite(keyword + " " + condition.code,
             [&] { printBody(op->getRegion(0).front()); });
  if (op->getRegion(1).empty())
    return;
  Block &otherwise = op->getRegion(1).front();
  SmallVector<Operation *> inside = getStatements(otherwise);
  if (inside.size() == 1 && isa<IfOp, scf::IfOp>(inside[0]) &&
      inside[0]->getNumResults() == 0)
    printBranch(inside[0], "elif");
  else if (!inside.empty())
    printSuite("else", [&] { printBody(otherwise); });
}

void FunctionPrinter::printCheck(CheckOp check) {
  Strings parts = {expressions.print(check.getCondition()).code};
  if (check.getValues().empty())
    return line("assert " + parts[0] + ", " +
                quote(check.getMessagePieces().front()));
  parts.push_back(quote(check.getMessage()));
  for (Value value : check.getValues())
    parts.push_back(expressions.print(value).code);
  line("T.check(" + list(parts) + ")");
}

void FunctionPrinter::printStatement(Operation *op) {
  if (expressions.hasFailed)
    return;
  if (auto loop = dyn_cast<ForOp>(op))
    return printLoop(loop);
  if (auto block = dyn_cast<BlockOp>(op))
    return printBlock(block);
  if (auto init = dyn_cast<InitOp>(op))
    return printSuite("with T.init()", [&] { printBody(*init.getBody()); });
  if (auto check = dyn_cast<CheckOp>(op))
    return printCheck(check);
  if (auto assertion = dyn_cast<cf::AssertOp>(op))
    return line("assert " + expressions.print(assertion.getArg()).code + ", " +
                quote(assertion.getMsg()));
  if (isa<AssumeOp>(op))
    return line("T.assume(" + expressions.print(op->getOperand(0)).code + ")");
  if (auto alloc = dyn_cast<AllocBufferOp>(op)) {
    if (isa<ComplexType>(alloc.getType().getElementType()))
      expressions.refuse(op, "holds complex numbers, which TVMScript lacks");
    std::string arguments = printShape(alloc, /*needsDtype=*/false);
    if (alloc.getScope() != Scope::Global)
      arguments += ", scope=" + quote(stringifyScope(alloc.getScope()));
    buffers[alloc] = define(alloc, alloc.getBufferName());
    return line(buffers[alloc] + " = T.alloc_buffer(" + arguments + ")");
  }
  if (op->getNumResults() > 0) {
    std::string code = expressions.printNamed(op).code;
    auto named = dyn_cast<NameLoc>(op->getLoc());
    return line(define(op->getResult(0), named ? named.getName().str() : "v") +
                " = " + code);
  }
  if (isa<IfOp, scf::IfOp>(op))
    return printBranch(op, "if");
  if (OpOperand *buffer = getBufferOperand(op))
    return line(expressions.printElement(op).code + " = " +
                expressions.printStored(op->getOperand(0), buffer->get()).code);
  expressions.refuse(op);
}

void FunctionPrinter::printHeader(StringRef name, bool keepsName) {
  Strings parameters, sizes, matches;
  for (Value argument : function.getArguments())
    buffers[argument] = define(argument, getBufferName(argument));
  for (Value argument : function.getArguments()) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    auto wishes = dyn_cast_if_present<ArrayAttr>(
        getArgumentAttr(argument, kSizeNamesAttr));
    for (int64_t dim : llvm::seq(type ? type.getRank() : 0)) {
      Atom size = Atom::dim(argument, dim);
      if (!type.isDynamicDim(dim) || signature.normalize(size) != size)
        continue;
      auto wish = wishes && static_cast<size_t>(dim) < wishes.size()
                      ? dyn_cast<StringAttr>(wishes[dim])
                      : nullptr;
      sizes.push_back(names.take(wish && !wish.empty() ? wish.str() : "n"));
      expressions.setName(size, sizes.back());
    }
  }
  for (Value argument : function.getArguments()) {
    std::string own = buffers[argument];
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (!type) {
      parameters.push_back(
          own + ": T." +
          getDtypeName(argument.getType(), getDeclaredSign(argument)));
    } else if (type.hasStaticShape()) {
      parameters.push_back(own + ": T.Buffer(" + printShape(argument, true) +
                           ")");
    } else {
      std::string handle = names.take("var_" + own);
      parameters.push_back(handle + ": T.handle");
      matches.push_back(own + " = T.match_buffer(" +
                        list({handle, printShape(argument, false)}) + ")");
    }
  }

  Strings keywords;
  if (!function.isPublic())
    keywords.push_back("private=True");
  if (keepsName && name != function.getName())
    keywords.push_back("name=" + quote(function.getName()));
  line("@T.prim_func" + (keywords.empty() ? "" : "(" + list(keywords) + ")"));
  line("def " + name + "(" + list(parameters) + "):");
  ++indent;
  if (std::string text = printDictionary(function, kFunctionAttrs);
      !text.empty())
    line("T.func_attr(" + text + ")");
  for (const std::string &size : sizes)
    line(size + " = T.int64()");
  for (const std::string &match : matches)
    line(match);
}

LogicalResult FunctionPrinter::print(StringRef name, bool keepsName) {
  printHeader(name, keepsName);
  Block &body = function.front();
  if (std::string text = printDictionary(function, kAnnotationsAttr);
      !text.empty()) {
    printSuite("with T.block(\"root\")", [&] {
      line("T.block_attr(" + text + ")");
      printBody(body);
    });
  } else {
    if (function.walk([](BlockOp) { return WalkResult::interrupt(); })
            .wasInterrupted())
      line("# with T.block(\"root\"):");
    unsigned before = lines;
    printBody(body);
    if (lines == before)
      line("T.evaluate(0)");
  }
  return failure(expressions.hasFailed);
}

static LogicalResult printFunction(Operation *op, Names &names,
                                   raw_ostream &stream, unsigned indent,
                                   bool isCanonical) {
  auto function = dyn_cast<func::FuncOp>(op);
  if (!function)
    return emitError(op->getLoc())
           << "'" << op->getName() << "' has no TVMScript form";
  auto isParameter = [](Type type) {
    if (isa<ComplexType>(getElementTypeOrSelf(type)))
      return false;
    auto buffer = dyn_cast<MemRefType>(type);
    return buffer
               ? buffer.getLayout().isIdentity() && !buffer.getMemorySpace() &&
                     isElementType(buffer.getElementType())
               : isElementType(type);
  };
  if (!function.getBody().hasOneBlock() || function.getNumResults() != 0 ||
      !llvm::all_of(function.getArgumentTypes(), isParameter))
    return emitError(op->getLoc())
           << "@" << function.getName() << " has no TVMScript form: that needs "
           << "one block, no results, and scalars and plain memrefs as "
              "arguments";
  return FunctionPrinter(function, stream, indent, isCanonical)
      .print(names.take(function.getName()), !names.isCanonical());
}

LogicalResult tir::printTVMScript(Operation *op, raw_ostream &stream,
                                  const TVMScriptOptions &options) {
  std::string text;
  llvm::raw_string_ostream buffer(text);
  auto module = dyn_cast<ModuleOp>(op);
  // The name of a function matters only in a module.
  Names names(options.canonical && !module);
  if (module)
    buffer << "# from tir_mlir.script import ir as I\n";
  buffer << "# from tir_mlir.script import tir as T\n\n";
  if (!module && failed(printFunction(op, names, buffer, 0, options.canonical)))
    return failure();
  if (module) {
    buffer << "@I.ir_module\nclass Module:\n";
    if (module.getBody()->empty())
      buffer << "    pass\n";
    for (Operation &member : *module.getBody()) {
      buffer << (member.getPrevNode() ? "\n" : "");
      if (failed(printFunction(&member, names, buffer, 1, options.canonical)))
        return failure();
    }
  }
  stream << text;
  return success();
}
