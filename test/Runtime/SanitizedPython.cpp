//===- SanitizedPython.cpp - Python, linked with the sanitizers -----------===//
//
// With LD_PRELOAD instead, every program that a test starts would get them.
//
//===----------------------------------------------------------------------===//

// The names are those of Python and of the sanitizer.
// NOLINTBEGIN(*-reserved-identifier, readability-identifier-naming)
extern "C" int Py_BytesMain(int, char **);

/// Python leaves much behind when it exits.
extern "C" int __lsan_is_turned_off() { return 1; }
// NOLINTEND(*-reserved-identifier, readability-identifier-naming)

int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }
