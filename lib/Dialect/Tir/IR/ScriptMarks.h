//===- ScriptMarks.h - The attributes that serve scripts --------*- C++ -*-===//
//
// AttributeTable.cpp says what each means.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_DIALECT_TIR_IR_SCRIPTMARKS_H
#define TIR_LIB_DIALECT_TIR_IR_SCRIPTMARKS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tir {

inline constexpr llvm::StringLiteral kScheduleFileAttr = "tir.schedule_file";
inline constexpr llvm::StringLiteral kScheduledAttr = "tir.scheduled";
inline constexpr llvm::StringLiteral kHandleMark = "tir.handle";
inline constexpr llvm::StringLiteral kWrittenNameMark = "tir.written_name";
inline constexpr llvm::StringLiteral kScriptedMark = "tir.scripted";

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_IR_SCRIPTMARKS_H
