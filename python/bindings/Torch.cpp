//===- Torch.cpp - What DLPack does not say of PyTorch's tensors ----------===//

#include "Torch.h"

#include <dlfcn.h>

using namespace mlir::tir::python;

static nb::handle intern(const char *name) {
  return PyUnicode_InternFromString(name);
}

namespace {
/// To ask through Python takes as long as all the rest of a call. These come
/// from PyTorch's libraries, if they have them all. They take the address of a
/// pointer to the `TensorImpl`. A status of 0 is success.
struct NativeTorch {
  int32_t (*getStorageBytes)(const void *, int64_t *) = nullptr;
  int32_t (*getStorageOffset)(const void *, int64_t *) = nullptr;
  int32_t (*isNegated)(const void *, bool *) = nullptr;
  int32_t (*isInference)(const void *, bool *) = nullptr;
  /// It throws for an inference tensor.
  void (*bumpVersion)(const void *) = nullptr;
  /// It takes that pointer itself.
  bool (*requiresGrad)(const void *) = nullptr;
};

/// The parts of PyTorch that each call needs. They are never released.
struct TorchParts {
  nb::handle tensorType, isGradEnabled, incrementVersion, forwardMode;
  std::optional<NativeTorch> native;
};
} // namespace

/// The GIL guards it.
static TorchParts torchParts;

/// Where a tensor has its `TensorImpl`, if `findNative` has seen it there.
static const void *getHandle(nb::handle tensor) { return tensor.ptr() + 1; }

static void *getImplementation(nb::handle tensor) {
  return *static_cast<void *const *>(getHandle(tensor));
}

static std::optional<NativeTorch> findNative(nb::handle module) {
  nb::object sample = module.attr("empty")(0, nb::arg("device") = "cpu");
  if (nb::cast<uintptr_t>(sample.attr("_cdata")) !=
      llvm::bit_cast<uintptr_t>(getImplementation(sample)))
    return std::nullopt;
  void *library = dlopen("libtorch_cpu.so", RTLD_NOW | RTLD_NOLOAD);
  auto find = [&](auto &function, const char *name) {
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(
        dlsym(library, name));
    return function != nullptr;
  };
  NativeTorch native;
  if (library && find(native.getStorageBytes, "aoti_torch_get_storage_size") &&
      find(native.getStorageOffset, "aoti_torch_get_storage_offset") &&
      find(native.isNegated, "torch_is_neg") &&
      find(native.isInference, "torch_is_inference") &&
      find(native.bumpVersion,
           "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE") &&
      find(native.requiresGrad, "_ZNK3c1010TensorImpl13requires_gradEv"))
    return native;
  return std::nullopt;
}

/// False until PyTorch has been imported.
static bool findTorch() {
  static nb::handle name = intern("torch");
  if (torchParts.tensorType)
    return true;
  nb::handle module = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
  if (!module || !nb::hasattr(module, "autograd"))
    return false;
  nb::object autograd = module.attr("autograd");
  auto keep = [](nb::object object) { return object.release(); };
  torchParts = {
      keep(module.attr("Tensor")), keep(module.attr("is_grad_enabled")),
      keep(module.attr("_C").attr("_increment_version")),
      keep(autograd.attr("forward_ad").attr("__dict__")), findNative(module)};
  return true;
}

/// As if from the exporter, so that callers add the array's name.
[[noreturn]] static void refuseTensor(const char *problem) {
  PyErr_SetString(PyExc_BufferError, problem);
  throw nb::python_error();
}

bool torch::isTensor(nb::handle object) {
  return findTorch() &&
         PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject *>(
                                              torchParts.tensorType.ptr()));
}

bool torch::requiresGrad(nb::handle tensor) {
  static nb::handle name = intern("requires_grad");
  if (torchParts.native)
    return torchParts.native->requiresGrad(getImplementation(tensor));
  return nb::getattr(tensor, name).ptr() == Py_True;
}

bool torch::isGradEnabled() {
  return torchParts.isGradEnabled().ptr() == Py_True;
}

void torch::checkElements(nb::handle tensor, int64_t count,
                          int64_t elementBytes) {
  bool isNegated = false;
  int64_t bytes = 0, offset = 0;
  if (const std::optional<NativeTorch> &native = torchParts.native;
      !native || native->isNegated(getHandle(tensor), &isNegated) != 0 ||
      native->getStorageBytes(getHandle(tensor), &bytes) != 0 ||
      native->getStorageOffset(getHandle(tensor), &offset) != 0) {
    isNegated = nb::cast<bool>(tensor.attr("is_neg")());
    bytes =
        nb::cast<int64_t>(tensor.attr("untyped_storage")().attr("nbytes")());
    offset = nb::cast<int64_t>(tensor.attr("storage_offset")());
  }
  if (isNegated)
    refuseTensor("it is a negated view: pass its resolve_neg()");
  if (count != 0 && (offset + count) * elementBytes > bytes)
    refuseTensor("its storage has been freed, or is too small for it");

  static nb::handle level = intern("_current_level");
  PyObject *open =
      PyDict_GetItemWithError(torchParts.forwardMode.ptr(), level.ptr());
  if (open && PyLong_AsLong(open) >= 0 &&
      !nb::object(torchParts.forwardMode["unpack_dual"](tensor).attr("tangent"))
           .is_none())
    refuseTensor("it has a tangent, which would be lost: pass its detach()");
}

void torch::noteWrite(nb::handle tensor) {
  bool isInference = false;
  const std::optional<NativeTorch> &native = torchParts.native;
  if (!native || native->isInference(getHandle(tensor), &isInference) != 0)
    torchParts.incrementVersion(nb::make_tuple(tensor));
  else if (!isInference)
    native->bumpVersion(getHandle(tensor));
}

void torch::noteResult(nb::handle result, nb::handle sources) {
  nb::module_::import_("tir_mlir.runtime._autograd")
      .attr("note_result")(result, sources);
}
