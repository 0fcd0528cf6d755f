//===- SanitizedPython.cpp - Python, linked with the sanitizers -----------===//
//
// With LD_PRELOAD instead, every program that a test starts would get them.
//
//===----------------------------------------------------------------------===//

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int Py_BytesMain(int, char **);

/// Python leaves much behind when it exits.
extern "C" int __lsan_is_turned_off() { return 1; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }
