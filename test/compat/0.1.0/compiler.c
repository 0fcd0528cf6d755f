// Lowers the program on standard input through the C API, and prints it.

#include "tir-c/Dialects.h"
#include "tir-c/Passes.h"

#include <stdio.h>

static char text[1 << 16];

static void print(MlirStringRef piece, void *stream) {
  fwrite(piece.data, 1, piece.length, stream);
}

int main(void) {
  size_t length = fread(text, 1, sizeof(text) - 1, stdin);
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirTirRegisterAllDialects(registry);
  mlirTirRegisterAllPasses();
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__tir__(), context);
  MlirModule module =
      mlirModuleCreateParse(context, mlirStringRefCreate(text, length));

  MlirPassManager passes = mlirPassManagerCreate(context);
  mlirPassManagerAddOwnedPass(passes, mlirCreateTirVerifyPass());
  mlirOpPassManagerAddPipeline(
      mlirPassManagerGetAsOpPassManager(passes),
      mlirStringRefCreateFromCString("tir-to-llvm-pipeline"), print, stderr);
  MlirOperation op = mlirModuleGetOperation(module);
  bool hasRun = mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, op));
  mlirOperationPrint(op, print, stdout);

  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  mlirDialectRegistryDestroy(registry);
  return !hasRun;
}
