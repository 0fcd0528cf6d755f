//===- Remarks.cpp - Saying what was done, and what was left slow ---------===//

#include "Remarks.h"

#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Remarks.h"

using namespace mlir;
using namespace mlir::tir;

using remark::detail::InFlightRemark;
using RemarkArg = remark::detail::Remark::Arg;

static constexpr StringLiteral kNoteKey = "Note", kSourceKey = "Source",
                               kInlinedKey = "inlined_block";

/// Upstream's YAML shows no location but a plain one.
static Location toPlainLocation(Location loc, Location otherwise) {
  for (Location each : {loc, otherwise})
    if (auto plain = each->findInstanceOf<FileLineColLoc>())
      return plain;
  return loc;
}

/// An argument whose text starts with its place, and whose attribute holds both
/// for a listener.
static RemarkArg toRemarkArg(StringRef key, Location loc, StringRef text) {
  std::string value;
  llvm::raw_string_ostream stream(value);
  if (auto place = loc->findInstanceOf<FileLineColLoc>())
    stream << place.getFilename().getValue() << ':' << place.getLine() << ':'
           << place.getColumn() << (text.empty() ? "" : ": ");
  stream << text;
  RemarkArg arg(key, value);
  arg.attr = NameLoc::get(StringAttr::get(loc.getContext(), text), loc);
  return arg;
}

static InFlightRemark
startRemark(InFlightRemark (*start)(Location, remark::RemarkOpts),
            remark::RemarkOpts options, Operation *op, const Refusal &text) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  function = function ? function : op->getParentOfType<FunctionOpInterface>();
  Location loc = toPlainLocation(text.getMessage().loc, op->getLoc());
  InFlightRemark made =
      start(loc, options.function(function ? function.getName() : ""));
  made << StringRef(text.getMessage().text);
  for (const Note &note : text.getNotes())
    made << toRemarkArg(kNoteKey, toPlainLocation(note.loc, loc), note.text);
  return made;
}

Reporter::Reporter(MLIRContext *context, StringLiteral category, bool isShown)
    : category(category), isShown(isShown), isEnabled(isShown) {
  // `tir-opt` always has an engine, and only a remark shows what its filters
  // let through. One that is overwritten is never reported.
  for (auto start : {remark::passed, remark::missed}) {
    InFlightRemark probe = start(UnknownLoc::get(context),
                                 remark::RemarkOpts().category(category));
    isEnabled |= static_cast<bool>(probe);
    probe = InFlightRemark();
  }
}

static void emitAsDiagnostic(const Note &message, ArrayRef<Note> notes) {
  InFlightDiagnostic diagnostic = emitRemark(message.loc, message.text);
  for (const Note &note : notes)
    diagnostic.attachNote(note.loc) << note.text;
}

bool Reporter::admit(const Refusal &text) {
  const Note &message = text.getMessage();
  if (isShown)
    emitAsDiagnostic(message, text.getNotes());
  return isEnabled &&
         said.emplace(message.loc.getAsOpaquePointer(), message.text).second;
}

void Reporter::missed(StringRef name, Operation *op, const Refusal &why) {
  if (admit(why))
    startRemark(remark::missed,
                remark::RemarkOpts::name(name).category(category), op, why);
}

void Reporter::passed(StringRef name, Operation *op, const Refusal &what,
                      ArrayRef<Location> sources) {
  if (!admit(what))
    return;
  InFlightRemark made =
      startRemark(remark::passed,
                  remark::RemarkOpts::name(name).category(category), op, what);
  for (Location source : sources)
    made << toRemarkArg(kSourceKey, source, "");
}

namespace {
struct RemarkListener : remark::detail::MLIRRemarkStreamerBase {
  explicit RemarkListener(std::function<void(const Remark &)> listener)
      : listener(std::move(listener)) {}

  void streamOptimizationRemark(const remark::detail::Remark &given) override {
    Remark made = {given.getRemarkType() == llvm::remarks::Type::Missed,
                   given.getCategoryName(),
                   given.getRemarkName(),
                   given.getFunction(),
                   {given.getLocation(), ""},
                   {},
                   {}};
    for (const RemarkArg &arg : given.getArgs()) {
      auto placed = dyn_cast_if_present<NameLoc>(arg.getAttribute());
      if (!placed)
        made.message.text += arg.val;
      else if (arg.key == kSourceKey)
        made.sources.push_back(placed.getChildLoc());
      else
        made.notes.push_back({placed.getChildLoc(), placed.getName().str()});
    }
    listener(made);
  }

  std::function<void(const Remark &)> listener;
};
} // namespace

void tir::listenToRemarks(MLIRContext &context,
                          std::function<void(const Remark &)> listener) {
  remark::RemarkCategories categories;
  categories.passed = categories.missed = llvm::join_items(
      '|', kScheduleRemarks, kVectorRemarks, kCheckRemarks, kGpuRemarks);
  (void)remark::enableOptimizationRemarks(
      context, std::make_unique<RemarkListener>(std::move(listener)),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), categories);
}

void tir::showRemarks(MLIRContext &context) {
  // A tool may compile one module twice.
  auto shown =
      std::make_shared<std::set<std::pair<const void *, std::string>>>();
  listenToRemarks(context, [shown](const Remark &remark) {
    Note message = remark.message;
    if (remark.isMissed)
      message.text += (" [missed: " + remark.category + "]").str();
    if (shown->emplace(message.loc.getAsOpaquePointer(), message.text).second)
      emitAsDiagnostic(message, remark.notes);
  });
}

/// The function that `block` starts by calling, past a test for full tiles; or
/// null.
static Operation *getFirstCallee(Block *block) {
  if (auto branch = dyn_cast<IfOp>(block->front());
      branch && !branch.getElseRegion().empty())
    block = branch.getElseBlock();
  auto call = dyn_cast<func::CallOp>(block->front());
  return call ? call.resolveCallable() : nullptr;
}

bool tir::isFallbackCopy(Operation *op) {
  for (; op->getParentOp(); op = op->getParentOp()) {
    Operation *parent = op->getParentOp();
    if (auto branch = dyn_cast<IfOp>(parent);
        branch && op->getBlock() == branch.getElseBlock())
      if (Operation *callee = getFirstCallee(branch.getThenBlock());
          callee && callee->hasAttr(kKernelAttr))
        return true;
    // As `--tir-guard-overlaps` leaves it.
    if (auto function = dyn_cast<func::FuncOp>(parent)) {
      Block &entry = function.front();
      auto call = entry.getNumSuccessors() == 2
                      ? dyn_cast<func::CallOp>(entry.getSuccessor(0)->front())
                      : nullptr;
      return call && call.getCallee().starts_with(
                         (function.getName() + "_apart").str());
    }
  }
  return false;
}

Location tir::getInlinedLocation(BlockOp block) {
  Builder builder(block);
  return builder.getFusedLoc(block.getLoc(),
                             builder.getDictionaryAttr(builder.getNamedAttr(
                                 kInlinedKey, block.getBlockNameAttr())));
}

SmallVector<StringRef> tir::getInlinedNames(BlockOp block) {
  SmallVector<StringRef> names;
  block.getLoc()->walk([&](Location loc) {
    if (auto fused = dyn_cast<FusedLocWith<DictionaryAttr>>(loc))
      if (auto name = fused.getMetadata().getAs<StringAttr>(kInlinedKey))
        names.insert(names.begin(), name.getValue());
    return WalkResult::advance();
  });
  return names;
}
