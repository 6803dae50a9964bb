#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace millrace::graph {

enum class ScratchIn { private_memory, local_memory, global_memory };

/// By ScratchIn.
constexpr std::array<std::string_view, 3> scratch_in_names{"private", "local", "global"};

constexpr std::string_view name_of(ScratchIn where) {
  return scratch_in_names.at(static_cast<std::size_t>(where));
}

/// Numbers of 64 bits that all the pixels of a pass share. They start at 0, and do not depend on
/// the order of pixels: the first are only added to, and the rest are only raised.
struct Counters {
  std::int64_t sums = 0;
  std::int64_t maxima = 0;
  /// The host step: called with the counts once the pass is complete. It may throw Error. It may be
  /// called again for another plane, and then replaces all that it concluded before. Tables read
  /// that conclusion, so the planes that share a graph must run one after another.
  std::function<void(std::span<const std::uint64_t>)> read;

  std::int64_t count() const { return sums + maxima; }
  std::int64_t bytes() const { return count() * std::int64_t{sizeof(std::uint64_t)}; }

  /// Adds what other pixels have counted.
  void join(std::span<std::uint64_t> total, std::span<const std::uint64_t> more) const {
    for (std::int64_t index = 0; index < count(); ++index) {
      total[index] =
          index < sums ? total[index] + more[index] : std::max(total[index], more[index]);
    }
  }
};

/// OpenCL C that a user wrote. Nothing is known of its cost.
struct UsersCode {
  std::string text;
  std::string file;   ///< What messages call it.
  std::string place;  ///< Of its stage.
};

/// What a call needs that takes one pixel at a time: see kernels/routine.cl. All its operands are
/// windows, and it is a program of its own. If it has no bands it only measures, in a pass over its
/// whole image that comes before those that use its findings.
struct Routine {
  std::int64_t scratch_floats = 0;      ///< For each pixel in flight.
  std::optional<ScratchIn> scratch_in;  ///< Empty leaves it to the planner.
  Counters counters;
  std::optional<UsersCode> users_code;
};

}  // namespace millrace::graph
