#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "plan/limits.hpp"

namespace millrace::codegen {

/// What a compiler's messages call a user's code, whose real name never enters a program.
constexpr std::string_view users_file_name = "MILLRACE_USERS_FILE";

/// The source of one OpenCL program, as it grows. What is added twice appears once.
class ProgramText {
 public:
  explicit ProgramText(const plan::KernelStyle& style);

  /// Adds the kernel file NAME.cl, after the files that it includes.
  void add_file(const std::string& name);
  /// Adds the functions that pack and unpack samples of a type.
  void add_sample_type(SampleType type);
  /// Lets a TypedWindow of kernels/typed_windows.cl hold samples of a type.
  void add_window_type(SampleType type);
  /// Adds the definitions that a routine needs. Call it first, and once for a program.
  void add_routine(const graph::Routine& routine, graph::ScratchIn scratch_in);
  void add_function(const std::string& text);
  /// Returns the name of a `__constant real` array.
  std::string add_list(const std::vector<double>& numbers);
  /// `definition` starts at the parameters. Returns the kernel's name, which starts with `stem`.
  std::string add_kernel(std::string_view stem, const std::string& definition);
  /// Like add_kernel(), for an ITEM_FUNCTION of kernels/common.cl.
  std::string add_item_function(const std::string& definition);

  std::int64_t constant_bytes() const { return constant_bytes_; }
  SampleType real_type() const { return style_.real_type(); }
  bool uses_float64() const;
  std::string text() const;

 private:
  plan::KernelStyle style_;
  std::string body_;
  std::string users_code_;  ///< Placed last, so that its macros change none of our code.
  std::set<std::string> files_;
  std::set<SampleType> types_;
  std::set<SampleType> window_types_;
  std::set<std::string> functions_;
  std::map<std::string, std::string> list_names_;
  std::map<std::string, std::string> kernel_names_;
  std::map<std::string, std::string> item_function_names_;
  std::int64_t constant_bytes_ = 0;
};

}  // namespace millrace::codegen
