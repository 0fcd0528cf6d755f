// Runs a pass that it creates, and then a pipeline by name, through the C API.

#include "tir-c/Dialects.h"
#include "tir-c/Passes.h"

#include <stdio.h>

static const char *const program =
    "func.func @f(%A: memref<4xf32>, %x: f32) {\n"
    "  tir.for unrolled %i in 4 { tir.store %x, %A[%i] : memref<4xf32> }\n"
    "  return\n"
    "}";

static void print(MlirStringRef text, void *stream) {
  fwrite(text.data, 1, text.length, stream);
}

/// Takes over `context`.
static bool run(MlirContext context, const char *pipeline) {
  MlirModule module =
      mlirModuleCreateParse(context, mlirStringRefCreateFromCString(program));
  MlirPassManager passes = mlirPassManagerCreate(context);
  if (pipeline)
    mlirParsePassPipeline(mlirPassManagerGetAsOpPassManager(passes),
                          mlirStringRefCreateFromCString(pipeline), print,
                          stderr);
  else
    mlirPassManagerAddOwnedPass(passes, mlirCreateTirCodegenUnrollPass());
  MlirOperation op = mlirModuleGetOperation(module);
  bool hasRun = mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, op));
  mlirOperationPrint(op, print, stdout);
  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return hasRun;
}

int main(void) {
  MlirContext alone = mlirContextCreate();
  MlirDialect dialect =
      mlirDialectHandleLoadDialect(mlirGetDialectHandle__tir__(), alone);
  print(mlirDialectGetNamespace(dialect), stdout);
  puts(" is loaded");
  mlirContextDestroy(alone);

  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirTirRegisterAllDialects(registry);
  mlirTirRegisterAllPasses();
  bool haveRun = run(mlirContextCreateWithRegistry(registry, false), NULL) &&
                 run(mlirContextCreateWithRegistry(registry, true),
                     "builtin.module(tir-to-llvm-pipeline)");
  mlirDialectRegistryDestroy(registry);
  return !haveRun;
}
