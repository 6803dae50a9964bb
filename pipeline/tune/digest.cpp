#include "tune/digest.hpp"

#include <algorithm>
#include <functional>
#include <future>
#include <string_view>
#include <vector>

#include "formats/driver.hpp"

namespace millrace::tune {
namespace {

/// The sum of the hashes of every `step`th block, so that it does not matter who reads which.
std::size_t digest_of_blocks(const formats::BlockSource& source, std::int64_t first,
                             std::int64_t step) {
  constexpr std::size_t prime = 1'000'003;
  const Grid& grid = source.header().layout.grid;
  const std::int64_t pixel_bytes = source.header().info.pixel_bytes();
  const std::unique_ptr<formats::BlockReader> reader = source.reader();
  std::vector<char> pixels(grid.block.area() * pixel_bytes);

  std::size_t sum = 0;
  for (std::int64_t index = first; index < grid.count(); index += step) {
    reader->read(index, std::as_writable_bytes(std::span(pixels)));
    const Rect rect = grid.rect(index);
    std::size_t hash = index + 1;
    for (std::int64_t row = 0; row < rect.height; ++row) {
      const std::string_view bytes(&pixels[row * grid.block.width * pixel_bytes],
                                   rect.width * pixel_bytes);
      hash = (hash * prime) ^ std::hash<std::string_view>()(bytes);
    }
    sum += hash * (2 * index + 1);
  }
  return sum;
}

}  // namespace

std::size_t digest_of(const std::filesystem::path& path, const plan::Limits& limits) {
  const std::unique_ptr<formats::BlockSource> source = formats::open_image(path)->open_plane(0);
  const BlockLayout& layout = source->header().layout;
  const std::int64_t reader_bytes =
      layout.worker_bytes + layout.grid.block.area() * source->header().info.pixel_bytes();
  const std::int64_t readers = std::clamp<std::int64_t>(limits.host_bytes / reader_bytes, 1,
                                                        layout.sequential ? 1 : limits.threads);
  std::vector<std::future<std::size_t>> parts(readers);
  for (std::int64_t first = 0; first < readers; ++first) {
    parts[first] =
        std::async(std::launch::async, digest_of_blocks, std::cref(*source), first, readers);
  }
  std::size_t sum = 0;
  for (std::future<std::size_t>& part : parts) {
    sum += part.get();
  }
  return sum;
}

}  // namespace millrace::tune
