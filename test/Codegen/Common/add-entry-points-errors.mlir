// RUN: tir-opt %s --verify-diagnostics --tir-add-entry-points

// expected-error @below {{the name of a function has a null character}}
func.func @"a\00b"() {
  return
}
