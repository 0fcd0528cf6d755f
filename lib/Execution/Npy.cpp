//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//
//
// A file is a magic string, a version, the length of a header, the header as a
// Python dict with the keys descr, fortran_order and shape, and the elements.
//
//===----------------------------------------------------------------------===//

#include "Npy.h"

#include "Dialect/Tir/IR/ElementTypes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cstring>

using namespace mlir;
using namespace mlir::tir;

static constexpr StringLiteral kMagic = "\x93NUMPY";
static constexpr bool kIsLittleEndian =
    llvm::endianness::native == llvm::endianness::little;

/// What NumPy users call the type that a file calls `code`.
static std::string getTypeName(StringRef code) {
  for (const ElementType &type : tir_runtime::kElementTypes)
    if (code == type.npy)
      return type.name;
  return ("dtype '" + code + "'").str();
}

/// As Python writes a tuple.
static std::string formatShape(ArrayRef<int64_t> shape) {
  std::string text = "(";
  for (auto [i, size] : llvm::enumerate(shape))
    text += (i ? ", " : "") +
            (ShapedType::isDynamic(size) ? "?" : std::to_string(size));
  return text + (shape.size() == 1 ? ",)" : ")");
}

namespace {

struct Header {
  StringRef code;
  bool isSwapped = false, isFortran = false;
  SmallVector<int64_t> shape;
};

class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : text(text) {}

  std::optional<Header> parse() {
    llvm::SmallDenseSet<StringRef> keys;
    auto parseEntry = [&] {
      std::optional<StringRef> key = parseString();
      return key && keys.insert(*key).second && consume(":") &&
             parseValue(*key);
    };
    if (!parseList("{", "}", parseEntry) || keys.size() != 3 ||
        !text.trim().empty())
      return std::nullopt;
    return header;
  }

private:
  bool consume(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }

  bool parseList(StringRef open, StringRef close,
                 function_ref<bool()> parseItem) {
    if (!consume(open))
      return false;
    while (!consume(close)) {
      if (!parseItem())
        return false;
      if (!consume(","))
        return consume(close);
    }
    return true;
  }

  std::optional<StringRef> parseString() {
    for (StringRef quote : {"'", "\""}) {
      if (!consume(quote) || !text.contains(quote))
        continue;
      StringRef string;
      std::tie(string, text) = text.split(quote);
      return string;
    }
    return std::nullopt;
  }

  bool parseValue(StringRef key) {
    if (key == "fortran_order") {
      header.isFortran = consume("True");
      return header.isFortran || consume("False");
    }
    if (key == "shape")
      return parseList("(", ")", [&] {
        text = text.ltrim();
        int64_t &size = header.shape.emplace_back();
        bool isNumber = !text.consumeInteger(10, size) && size >= 0;
        // Python 2 marked long integers.
        consume("L");
        return isNumber;
      });
    if (key != "descr")
      return false;
    if (consume("[")) {
      header.code = "structured";
      text = text.rsplit(']').second;
      return true;
    }
    std::optional<StringRef> descr = parseString();
    if (!descr)
      return false;
    header.isSwapped = descr->starts_with(kIsLittleEndian ? ">" : "<");
    header.code = descr->ltrim("<>|=");
    return true;
  }

  StringRef text;
  Header header;
};

} // namespace

/// Copies `bytes`, which are laid out as `header` says, into `array`.
static void copyElements(const Header &header, const char *bytes,
                         Array &array) {
  int64_t width = array.getElementBytes();
  ArrayRef<int64_t> shape = array.getShape();
  if (!header.isFortran) {
    std::memcpy(array.getData(), bytes, array.getNumBytes());
  } else {
    for (int64_t target : llvm::seq(array.getNumElements())) {
      // The same digits, in the opposite order.
      int64_t source = 0, rest = target;
      for (int64_t size : llvm::reverse(shape)) {
        source = source * size + rest % size;
        rest /= size;
      }
      std::memcpy(array.getData() + target * width, bytes + source * width,
                  width);
    }
  }
  MutableArrayRef<char> data(array.getData(), array.getNumBytes());
  if (isa<ComplexType>(array.getElementType()))
    width /= 2;
  if (header.isSwapped)
    for (char *element = data.begin(); element != data.end(); element += width)
      std::reverse(element, element + width);
  if (array.getElementType().isInteger(1))
    for (char &flag : data)
      flag = flag != 0 ? 1 : 0;
}

llvm::Expected<Array> tir::readNpy(StringRef path, Type element,
                                   std::optional<ArrayRef<int64_t>> shape,
                                   StringRef purpose) {
  std::string needs = (purpose + " needs " + getElementRow(element).name +
                       (shape ? " of shape " + formatShape(*shape) : ""))
                          .str();
  auto fail = [&](const Twine &problem) {
    return llvm::createStringError("'" + path + "' " + problem + "; " + needs);
  };
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return fail("cannot be read: " + file.getError().message());
  StringRef bytes = (*file)->getBuffer();
  if (bytes.starts_with("PK"))
    return fail("is an .npz archive, not an .npy file");
  if (!bytes.consume_front(kMagic))
    return fail(kMagic.starts_with(bytes) ? "is cut short before its header"
                                          : "is not an .npy file");

  size_t prefix = bytes.starts_with("\x01") ? 4 : 6;
  if (bytes.size() < prefix)
    return fail("is cut short before its header");
  if (bytes[0] < 1 || bytes[0] > 3)
    return fail("has version " + Twine(static_cast<int>(bytes[0])) +
                " of the .npy format, and only 1 to 3 are known");
  size_t length = prefix == 4
                      ? llvm::support::endian::read16le(bytes.data() + 2)
                      : llvm::support::endian::read32le(bytes.data() + 2);
  if (bytes.size() - prefix < length)
    return fail("is cut short in its header");
  std::optional<Header> header =
      HeaderParser(bytes.substr(prefix, length)).parse();
  if (!header)
    return fail("has a damaged header");
  bytes = bytes.drop_front(prefix + length);

  std::string holds =
      getTypeName(header->code) + " of shape " + formatShape(header->shape);
  if (header->code != getElementRow(element).npy ||
      (shape && failed(verifyCompatibleShape(header->shape, *shape))))
    return fail("holds " + holds);
  uint64_t needed = getStorageBytes(element).value_or(1);
  for (int64_t size : header->shape)
    needed = llvm::SaturatingMultiply<uint64_t>(needed, size);
  if (bytes.size() < needed)
    return fail("is cut short: it holds " + Twine(bytes.size()) + " of the " +
                Twine(needed) + " bytes of " + holds);

  llvm::Expected<Array> array = Array::createZeros(element, header->shape);
  if (array)
    copyElements(*header, bytes.begin(), *array);
  return array;
}

void tir::writeNpy(raw_ostream &stream, const Array &array) {
  constexpr size_t kHeaderAlignment = 64, kPrefixBytes = kMagic.size() + 4;
  char order = array.getElementBytes() == 1 ? '|' : kIsLittleEndian ? '<' : '>';
  std::string header =
      std::string("{'descr': '") + order +
      getElementRow(array.getElementType()).npy +
      "', 'fortran_order': False, 'shape': " + formatShape(array.getShape()) +
      ", }";
  header.resize(
      llvm::alignTo(kPrefixBytes + header.size() + 1, kHeaderAlignment) -
          kPrefixBytes,
      ' ');
  header.back() = '\n';
  char length[2];
  llvm::support::endian::write16le(length, header.size());
  stream << kMagic << '\x01' << '\0' << StringRef(length, 2) << header;
  stream.write(array.getData(), array.getNumBytes());
}
