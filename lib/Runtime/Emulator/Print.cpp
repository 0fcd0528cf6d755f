//===- Print.cpp - printf in a kernel -------------------------------------===//

#include "Emulator.h"

#include <cstdio>
#include <cstring>

namespace tir_runtime::emulator {

/// Prints the next of `values`, which has the type `Type`.
template <typename Type>
static void printNext(const std::string &conversion, const char *values,
                      size_t &used) {
  Type value;
  used = (used + sizeof(Type) - 1) / sizeof(Type) * sizeof(Type);
  std::memcpy(static_cast<void *>(&value), values + used, sizeof(Type));
  used += sizeof(Type);
  std::printf(conversion.c_str(), value);
}

int32_t tirEmulatorPrint(const char *format, const char *values) {
  size_t used = 0;
  int32_t count = 0;
  while (*format) {
    // A conversion with its flags, its width and its size, or else plain text.
    size_t length = *format == '%'
                        ? 1 + std::strspn(format + 1, "#+- .0123456789hl")
                        : std::strcspn(format, "%") - 1;
    std::string piece(format, length + (format[length] != 0));
    format += piece.size();
    if (piece == "%%" || piece.front() != '%' || !values ||
        !std::strchr("cdiouxXpeEfgGaAs", piece.back())) {
      std::fputs(piece == "%%" ? "%" : piece.c_str(), stdout);
      continue;
    }
    if (std::strchr("eEfgGaA", piece.back()))
      printNext<double>(piece, values, used);
    else if (piece.back() == 's' || piece.back() == 'p')
      printNext<const char *>(piece, values, used);
    else if (piece.find('l') != std::string::npos)
      printNext<int64_t>(piece, values, used);
    else
      printNext<int32_t>(piece, values, used);
    ++count;
  }
  return count;
}

} // namespace tir_runtime::emulator
