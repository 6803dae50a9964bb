#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "plan/bounds.hpp"
#include "plan/fusion.hpp"
#include "plan/limits.hpp"
#include "plan/plan.hpp"

namespace millrace::plan {

/// Identifies one of the Buffers, or a resident ring by the store through which it is written.
struct BufferId {
  enum class Kind { upload, intermediate, download, ring };
  Kind kind = Kind::upload;
  std::size_t index = 0;
};

using Int4 = std::array<std::int32_t, 4>;
Int4 int4(std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t d);

using KernelArgument = std::variant<BufferId, Int4, std::int32_t, float, double>;

struct Launch {
  std::size_t kernel = 0;  ///< Indexes Program::kernels. The one after them is fill_edge.
  Size items;
  std::vector<KernelArgument> arguments;
};

/// Copies a rectangle of an upload that makes up a whole download. Its columns count bytes.
struct Copy {
  std::size_t upload = 0;
  std::size_t download = 0;
  Rect part;
  std::int64_t upload_pitch_bytes = 0;
};

/// The pixels that a chunk reads from a tile cache on the device.
struct Gathering {
  std::size_t upload = 0;
  Rect pixels;
};

/// All that a device does for one chunk. A transfer of 0 bytes is left out.
struct Commands {
  std::vector<std::int64_t> upload_bytes;
  std::vector<Gathering> gatherings;
  std::vector<Launch> launches;
  std::vector<Copy> copies;
  std::vector<std::int64_t> download_bytes;
};

/// `ring_slot` is where the chunk goes, if the pass writes a resident ring.
Commands chunk_commands(const PlannedPass& planned, const Regions& regions,
                        const KernelStyle& style, std::int64_t ring_slot);

}  // namespace millrace::plan
