#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "formats/collection/file_set.hpp"

namespace millrace::formats {

/// The decoded blocks of a FileSet's files, and the files that are open. The least recently used of
/// each make room for new ones. Thread-safe.
class BlockCache {
 public:
  /// Receives some pixels of a file, which are valid during the call.
  using Visitor = std::function<void(const PixelView&)>;

  explicit BlockCache(std::shared_ptr<const FileSet> files) : files_(std::move(files)) {}

  /// Raises or lowers the capacity, which starts at 0.
  void add_capacity(std::int64_t bytes);

  /// Visits the parts of `rect`, which lies inside the file, in the file's pixels or in its mask.
  void visit(std::size_t member, bool is_mask, const Rect& rect, const Visitor& visitor);

 private:
  using Layer = std::pair<std::size_t, bool>;
  using Key = std::pair<Layer, std::int64_t>;
  using Pixels =
      std::shared_ptr<std::byte[]>;  // NOLINT(*-avoid-c-arrays): it is left uninitialised.

  struct Entry {
    std::shared_future<Pixels> pixels;
    std::int64_t bytes = 0;
    std::list<Key>::iterator in_order;
  };

  struct Blocks {
    Grid grid;
    std::int64_t pixel_bytes = 0;
  };

  std::shared_ptr<const BlockSource> source_of(const Layer& layer);
  Blocks blocks_of(const Layer& layer) const;
  Pixels block(const Key& key, const Blocks& blocks);
  Pixels decode(const Key& key);
  void make_room();

  std::shared_ptr<const FileSet> files_;
  std::mutex mutex_;
  std::list<std::pair<Layer, std::shared_ptr<const BlockSource>>> open_;  ///< The newest first.
  std::map<Key, Entry> entries_;
  std::list<Key> order_;  ///< The newest first.
  std::int64_t spare_bytes_ = 0;
};

}  // namespace millrace::formats
