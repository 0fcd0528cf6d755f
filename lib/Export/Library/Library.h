//===- Library.h - Code that runs without the compiler ----------*- C++ -*-===//

#ifndef TIR_LIB_EXPORT_LIBRARY_LIBRARY_H
#define TIR_LIB_EXPORT_LIBRARY_LIBRARY_H

#include "tir/Target/Object.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace mlir::tir {

struct CompileOptions;

/// How a function is called from outside.
struct Signature {
  struct Argument {
    std::string name;
    Type type;
    bool isWritten = false;
    /// Whether the caller promises the same elements in every call.
    bool isConstant = false;
  };

  /// Of a prepared function. It goes by its `global_symbol`, and by its name.
  static Signature of(func::FuncOp function);

  /// There is at least one.
  std::vector<std::string> names;
  /// The C function, in a library.
  std::string symbol;
  std::vector<Argument> arguments;
  std::vector<Type> results;
};

struct LibraryOptions {
  /// Nothing for a shared library.
  std::optional<CodeFormat> format;
  /// What each exported symbol starts with.
  std::string prefix;
  /// By a function's own name: names that go before those of its signature.
  std::map<std::string, std::vector<std::string>> names;
};

/// "kernel" for "lib/libkernel.so".
std::string getDefaultPrefix(StringRef path);

/// What the suffix of `path` stands for. Nothing is a shared library.
std::optional<CodeFormat> getDefaultFormat(StringRef path);

struct Library {
  /// Writes both files or neither. An empty `headerPath` leaves out the header.
  llvm::Error write(const std::string &codePath,
                    const std::string &headerPath) const;

  std::unique_ptr<llvm::MemoryBuffer> code;
  std::string header;
};

/// A library of `functions`, which are of one prepared module. It checks at the
/// start what it can of its accesses. Reports errors to the context.
std::optional<Library> compileLibrary(ArrayRef<func::FuncOp> functions,
                                      const CompileOptions &compileOptions,
                                      const LibraryOptions &options);

} // namespace mlir::tir

#endif // TIR_LIB_EXPORT_LIBRARY_LIBRARY_H
