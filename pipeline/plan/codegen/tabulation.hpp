#pragma once

#include <cstddef>
#include <vector>

#include "plan/fusion.hpp"
#include "plan/launching.hpp"

namespace millrace::codegen {

/// A chain of terms that maps each 8-bit sample by itself. A work-item computes the chain once for
/// all 256 values, and then looks its pixels up. The table comes from the same code as the pixels
/// would, so it changes none of them.
struct Tabulation {
  std::size_t index = 0;           ///< The term whose samples are looked up.
  std::vector<std::size_t> chain;  ///< In order. The table holds the values of the last.
  /// The chain is all that lies between unpacking and packing. The table then holds packed samples,
  /// and the kernel translates stored samples one by one, with no vectors.
  bool translates = false;
};

/// Returns the chains of a kernel that are quicker to look up than to compute.
std::vector<Tabulation> find_tabulations(const plan::Graph& graph, const plan::Kernel& kernel,
                                         const plan::Launching& launching);

}  // namespace millrace::codegen
