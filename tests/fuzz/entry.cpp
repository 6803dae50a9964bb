// libFuzzer's entry points, for `fuzzer --TARGET [LIBFUZZER_ARGUMENT]...`.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/error.hpp"
#include "tests/fuzz/directory_mutator.hpp"
#include "tests/fuzz/targets/targets.hpp"

namespace {

millrace::fuzz::Target chosen_target = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter)

/// libFuzzer leaves alone the arguments that start with two dashes.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::string_view first = *count > 1 ? (*arguments)[1] : "";
  if (!first.starts_with("--")) {
    millrace::fail(millrace::ErrorKind::job, "name a target first, as in --expr");
  }
  chosen_target = millrace::fuzz::target_named(first.substr(2));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  millrace::fuzz::accepts(chosen_target, {reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned int seed) {
  const bool is_done = seed % 2 == 0 && millrace::fuzz::mutate_directory(
                                            {reinterpret_cast<char*>(data), size}, seed);
  return is_done ? size : LLVMFuzzerMutate(data, size, room);
}

// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
