#pragma once

#include <string>
#include <vector>

// Changes to the text of a user's kernel, for what OpenCL C's macros cannot do. Every token stays
// on its line, so that messages still name the user's lines.
namespace millrace::stages {

struct TableSize {
  std::string name;
  std::size_t length = 0;
};

/// Wraps the index of each `p.NAME[i]` and `*(p.NAME + i)` in kernels/custom/kernel.cl's
/// TABLE_INDEX, where `p` is a variable of the type Pixel and NAME is one of `tables`. It does the
/// same for a variable that is set to `p.NAME` and only ever indexed.
std::string with_guarded_tables(const std::string& code, const std::vector<TableSize>& tables);

/// Converts the arguments of functions such as fmax() to their common type. OpenCL C finds
/// `fmax(get(...), 0.0f)` ambiguous where get() gives a double.
std::string with_common_argument_types(const std::string& code);

}  // namespace millrace::stages
