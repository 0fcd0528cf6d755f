//===- Arrays.cpp - Borrowing the memory of Python's arrays ---------------===//

#include "Arrays.h"

#include "DeviceArray.h"
#include "Dialect/Tir/IR/ElementTypes.h"
#include "Threads.h"
#include "Torch.h"

using namespace mlir;
using namespace mlir::tir::python;
using namespace nb::literals;

static constexpr const char *kOtherVersion =
    "only version 1 of DLPack is understood";

/// The start of the table that a type offers as `__dlpack_c_exchange_api__`.
struct BorrowedArray::Exchange {
  uint32_t major, minor;
  void *previous, *allocate;
  int (*fromObject)(void *object, Versioned **out);
  void *toObject;
  int (*viewObject)(void *object, Tensor *out);
  int (*getStream)(int32_t deviceType, int32_t device, void **out);
};

Dtype Dtype::of(Type element) {
  const tir::ElementType &row = tir::getElementRow(element);
  return {row.code, row.bits};
}

std::string Dtype::getName() const {
  if (const tir::ElementType *row = tir_runtime::findElementType(code, bits))
    return row->name;
  if (code == tir_runtime::Float || code == tir_runtime::Complex)
    return (code == tir_runtime::Float ? "float" : "complex") +
           std::to_string(bits);
  return "another type or byte order";
}

/// Whether `strides` are those of a dense array, in units of `unit`.
template <typename Strides>
static bool areDense(ArrayRef<int64_t> shape, const Strides *strides,
                     int64_t unit) {
  if (!strides || llvm::is_contained(shape, 0))
    return true;
  for (size_t dim = shape.size(); dim-- > 0; unit *= shape[dim])
    if (shape[dim] != 1 && strides[dim] != unit)
      return false;
  return true;
}

static uint8_t getCode(StringRef format) {
  constexpr bool kIsLittle =
      llvm::endianness::native == llvm::endianness::little;
  format = format.ltrim(kIsLittle ? "@=<" : "@=>");
  if (format.size() != 1)
    return format.starts_with("Z") ? uint8_t(tir_runtime::Complex)
                                   : Dtype::kOther;
  if (StringRef("efd").contains(format[0]))
    return tir_runtime::Float;
  if (StringRef("bhilqn").contains(format[0]))
    return tir_runtime::Int;
  if (StringRef("BHILQN").contains(format[0]))
    return tir_runtime::UInt;
  return format == "?" ? uint8_t(tir_runtime::Bool) : Dtype::kOther;
}

BorrowedArray::~BorrowedArray() {
  if (loan)
    tir_runtime::cuda::orderAfter(loan->first, loan->second);
  if (buffer)
    PyBuffer_Release(&*buffer);
  if (owned && owned->deleter)
    owned->deleter(owned);
}

bool BorrowedArray::isAligned() const {
  int64_t bytes = dtype.getBytes();
  int64_t alignment = tir_runtime::countPartBytes(dtype.code, dtype.bits);
  return llvm::is_contained(shape, 0) ||
         (data && llvm::bit_cast<uintptr_t>(data) % alignment == 0 &&
          llvm::all_of(strides,
                       [&](int64_t stride) { return stride % bytes == 0; }));
}

std::pair<int64_t, int64_t> BorrowedArray::getSpan() const {
  int64_t begin = 0, end = dtype.getBytes();
  if (llvm::is_contained(shape, 0))
    return {0, 0};
  for (auto [dim, size] : llvm::enumerate(shape)) {
    int64_t stride = isDense ? end : strides[dim];
    (stride < 0 ? begin : end) += (size - 1) * stride;
  }
  return {begin, end};
}

void BorrowedArray::appendForm(SmallVectorImpl<int64_t> &words) const {
  words.append({dtype.code << 8 | dtype.bits, gpu.value_or(-1),
                static_cast<int64_t>(shape.size()),
                static_cast<int64_t>(strides.size())});
  words.append(shape);
  words.append(strides);
}

/// As if from the exporter, so that callers add the array's name.
[[noreturn]] static void refuseArray(const char *problem) {
  PyErr_SetString(PyExc_BufferError, problem);
  throw nb::python_error();
}

/// NumPy's masked arrays, and others like them, export what lies under the
/// mask.
static void refuseIfMasked(nb::handle object) {
  static nb::handle plain =
      nb::object(nb::module_::import_("numpy").attr("ndarray")).release();
  if (!object.type().is(plain) && nb::isinstance(object, plain) &&
      nb::hasattr(object.type(), "mask"))
    refuseArray("it is a masked array: pass its filled() or compressed()");
}

bool BorrowedArray::borrowBuffer(nb::handle object) {
  if (!PyObject_CheckBuffer(object.ptr()))
    return false;
  refuseIfMasked(object);
  if (PyObject_GetBuffer(object.ptr(), &buffer.emplace(), PyBUF_RECORDS_RO)) {
    buffer.reset();
    PyErr_Clear();
    return false;
  }
  data = static_cast<char *>(buffer->buf);
  shape.assign(buffer->shape, buffer->shape + buffer->ndim);
  dtype = {buffer->format ? getCode(buffer->format)
                          : uint8_t(tir_runtime::UInt),
           static_cast<uint8_t>(buffer->itemsize * 8)};
  isDense = areDense(shape, buffer->strides, buffer->itemsize);
  if (!isDense)
    strides.assign(buffer->strides, buffer->strides + buffer->ndim);
  isReadOnly = buffer->readonly != 0;
  return true;
}

void BorrowedArray::describe(const Tensor &tensor) {
  isOnCpu = tir_runtime::isOnCpu(tensor.deviceType);
  if (tir_runtime::isOnGpu(tensor.deviceType))
    gpu = tensor.deviceId;
  data = tensor.data + tensor.byteOffset;
  shape.assign(tensor.shape, tensor.shape + tensor.rank);
  dtype = {tensor.lanes == 1 ? tensor.code : Dtype::kOther, tensor.bits};
  isDense = areDense(shape, tensor.strides, 1);
  strides.clear();
  for (int64_t stride : ArrayRef(tensor.strides, isDense ? 0 : shape.size()))
    strides.push_back(stride * dtype.getBytes());
}

void BorrowedArray::describe(const Versioned &tensor) {
  if (tensor.major != 1)
    throw nb::type_error(kOtherVersion);
  describe(tensor.tensor);
  // To write to a copy would be to lose the result.
  constexpr uint64_t kReadOnly = 1, kCopied = 2;
  isReadOnly = (tensor.flags & (kReadOnly | kCopied)) != 0;
}

/// Null if `type` has none. DLPack lets that be remembered.
const BorrowedArray::Exchange *BorrowedArray::findExchange(nb::handle type) {
  static nb::handle name =
      PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  static nb::handle lastType;
  static const Exchange *last = nullptr;
  if (type.is(lastType))
    return last;
  nb::object table = nb::getattr(type, name, nb::none());
  constexpr const char *kCapsuleName = "dlpack_exchange_api";
  if (!PyCapsule_IsValid(table.ptr(), kCapsuleName))
    return nullptr;
  const auto *found =
      static_cast<Exchange *>(PyCapsule_GetPointer(table.ptr(), kCapsuleName));
  if (found->major != 1)
    return nullptr;
  last = found;
  std::exchange(lastType, type.inc_ref()).dec_ref();
  return found;
}

bool BorrowedArray::borrowByExchange(nb::handle object, bool mustOwn) {
  const Exchange *exchange = findExchange(object.type());
  if (!exchange)
    return false;
  Tensor view = {};
  if (mustOwn || !exchange->viewObject
          ? exchange->fromObject(object.ptr(), &owned)
          : exchange->viewObject(object.ptr(), &view)) {
    // `__dlpack__` says better what is wrong.
    owned = nullptr;
    PyErr_Clear();
    return false;
  }
  if (owned)
    describe(*owned);
  else
    describe(view);
  if (!gpu)
    return true;
  // This way waits for nothing, so it suits only the owner's own stream.
  void *stream = nullptr;
  bool isKnown = exchange->getStream((owned ? owned->tensor : view).deviceType,
                                     *gpu, &stream) == 0;
  PyErr_Clear();
  return isKnown && stream == useDevice(*gpu);
}

bool BorrowedArray::borrowOwn(nb::handle object) {
  DeviceArray *array = nullptr;
  if (!nb::try_cast(object, array, /*convert=*/false) || !array)
    return false;
  array->lendTo(useDevice(array->queue.device));
  loan = {tir_runtime::cuda::getQueue(), array->queue.stream};
  capsule = nb::borrow(object);
  data = array->data;
  shape.assign(array->shape.begin(), array->shape.end());
  dtype = array->dtype;
  isOnCpu = false;
  isReadOnly = array->isReadOnly;
  gpu = array->queue.device;
  return true;
}

/// The tensor in `capsule`, in one of its two forms.
static std::pair<tir_runtime::VersionedTensor *, tir_runtime::Tensor *>
openCapsule(nb::handle capsule) {
  auto open = [&](const char *name) {
    return PyCapsule_IsValid(capsule.ptr(), name)
               ? PyCapsule_GetPointer(capsule.ptr(), name)
               : nullptr;
  };
  auto *versioned =
      static_cast<tir_runtime::VersionedTensor *>(open("dltensor_versioned"));
  auto *plain = static_cast<tir_runtime::Tensor *>(open("dltensor"));
  if (!versioned && !plain)
    throw nb::type_error("__dlpack__ did not return a DLPack capsule");
  if (versioned && versioned->major != 1)
    throw nb::type_error(kOtherVersion);
  return {versioned, plain};
}

void BorrowedArray::borrowByCapsule(nb::handle object) {
  nb::dict options;
  if (nb::hasattr(object, "__dlpack_device__")) {
    nb::object place = object.attr("__dlpack_device__")();
    // DLPack numbers the default stream 1.
    if (tir_runtime::isOnGpu(nb::cast<int32_t>(nb::int_(place[0]))))
      options["stream"] =
          std::max<uintptr_t>(llvm::bit_cast<uintptr_t>(useDevice(
                                  nb::cast<int32_t>(nb::int_(place[1])))),
                              1);
  }
  try {
    capsule = object.attr("__dlpack__")("max_version"_a = nb::make_tuple(1, 0),
                                        **options);
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_TypeError))
      throw;
    capsule = object.attr("__dlpack__")(**options);
  }
  // The capsule is left unconsumed, so it goes on owning the tensor.
  auto [versioned, plain] = openCapsule(capsule);
  if (versioned)
    describe(*versioned);
  else
    describe(*plain);
}

void BorrowedArray::borrowTorch(nb::handle object) {
  torchTensor = nb::borrow(object);
  requiresGrad = torch::requiresGrad(object);
  if (!borrowByExchange(object, /*mustOwn=*/false))
    borrowByCapsule(object.attr("detach")());
  int64_t bytes = dtype.getBytes(), count = getSpan().second / bytes;
  torch::checkElements(object, count, bytes);
  if (dtype.code == tir_runtime::Complex &&
      nb::cast<bool>(object.attr("is_conj")()))
    refuseArray("it is a conjugated view: pass its resolve_conj()");
  if (count != 0 && !data)
    refuseArray("it has no memory of its own");
}

bool BorrowedArray::borrowHeld(const ArrayHolder &holder) {
  if (!borrowBuffer(holder.array) && !borrowPlain(holder.array))
    return false;
  if (holder.torchTensor.is_none())
    return true;
  BorrowedArray now;
  now.borrow(holder.torchTensor);
  if (now.data != data && getSpan().second != 0)
    refuseArray("the tensor that it was made from has moved to other memory");
  torchTensor = holder.torchTensor;
  return true;
}

nb::object ArrayHolder::getArray() const {
  if (!torchTensor.is_none())
    BorrowedArray().borrowHeld(*this);
  return array;
}

nb::object tir::python::retypeCapsule(nb::object capsule, uint8_t code) {
  auto [versioned, plain] = openCapsule(capsule);
  (versioned ? versioned->tensor : *plain).code = code;
  return capsule;
}

/// The row of `object`, if that is one of NumPy's arrays.
static const tir::ElementType *findRowByName(nb::handle object) {
  if (!PyObject_CheckBuffer(object.ptr()) || !nb::hasattr(object, "dtype"))
    return nullptr;
  nb::str name(nb::object(object.attr("dtype")));
  for (const tir::ElementType &row : tir_runtime::kElementTypes)
    if (StringRef(name.c_str()) == row.name)
      return &row;
  return nullptr;
}

/// For all but the buffer protocol, PyTorch and holders.
bool BorrowedArray::borrowPlain(nb::handle object) {
  if (borrowOwn(object) || borrowByExchange(object, /*mustOwn=*/true))
    return true;
  // NumPy exports the types of ml_dtypes by neither protocol.
  if (const tir::ElementType *row = findRowByName(object);
      row && row->code != tir_runtime::Complex &&
      borrowBuffer(
          object.attr("view")(("uint" + std::to_string(row->bits)).c_str()))) {
    dtype.code = row->code;
    return true;
  }
  if (!nb::hasattr(object, "__dlpack__"))
    return false;
  borrowByCapsule(object);
  return true;
}

bool BorrowedArray::borrow(nb::handle object) {
  if (borrowBuffer(object))
    return true;
  if (torch::isTensor(object)) {
    callPython([&] { borrowTorch(object); });
    return true;
  }
  ArrayHolder *holder = nullptr;
  return nb::try_cast(object, holder, /*convert=*/false) && holder
             ? borrowHeld(*holder)
             : callPython([&] { return borrowPlain(object); });
}

void BorrowedArray::borrowNew(nb::handle object) {
  // Unlike `borrowBuffer`, this has NumPy spell out no format.
  if (Py_buffer view; PyObject_CheckBuffer(object.ptr())) {
    if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_WRITABLE) != 0)
      throw nb::python_error();
    data = static_cast<char *>(view.buf);
    PyBuffer_Release(&view);
    return;
  }
  if (!torch::isTensor(object) || !borrowByExchange(object, /*mustOwn=*/false))
    borrow(object);
  // As under a mode of PyTorch's in which tensors only have shapes.
  if (!data && getSpan().second != 0)
    refuseArray("the result has no memory");
}
