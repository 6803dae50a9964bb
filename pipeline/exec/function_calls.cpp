#include "exec/function_calls.hpp"

#include <algorithm>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "formats/direct_writer.hpp"
#include "formats/raw_blocks.hpp"

namespace millrace::exec {
namespace {

/// Collects tiles into batches, calls the function, and spools its results. It is both the sink of
/// the tiles and the source of the results.
class FunctionCalls final : public formats::BlockSink, public formats::BlockSource {
 public:
  FunctionCalls(const OpenStore& tiles, const OpenStore& results,
                const std::filesystem::path& folder)
      : call_(tiles.store.call),
        tile_shape_{call_->side_px(), call_->side_px(), tiles.store.bands, tiles.store.type},
        result_shape_{call_->side_px(), call_->side_px(), results.store.bands, results.store.type},
        spool_(formats::create_spool(
            folder, {results.grid().image, results.store.bands, results.store.type},
            results.grid().block)),
        tiles_to_come_(std::ranges::count(tiles.done, false)),
        is_ready_(tiles.done) {}

  std::unique_ptr<formats::BlockWriter> writer(Layer /*layer*/) override {
    return std::make_unique<formats::DirectWriter>(
        [this](std::int64_t index, const PixelView& pixels) {
          if (const std::optional<Batch> full = add_to_batch(index, pixels)) {
            run(*full);
          }
        });
  }

  const formats::Header& header() const override { return spool_.source->header(); }
  std::unique_ptr<formats::BlockReader> reader() const override { return spool_.source->reader(); }
  bool is_ready(std::int64_t index) const override {
    const std::scoped_lock lock(readiness_);
    return is_ready_[index];
  }

 private:
  /// Tiles of one shape, one after another. The writers' leases count this memory.
  class Tiles {
   public:
    Tiles(const ArrayShape& shape, std::int64_t count)
        : shape_(shape), bytes_(std::make_unique_for_overwrite<Bytes>(count * tile_bytes())) {}

    /// A tile, as if it lay at `x`, `y`.
    PixelView view(std::int64_t nth, std::int64_t x, std::int64_t y) const {
      return PixelView::tight(bytes_.get() + nth * tile_bytes(),
                              {x, y, shape_.width, shape_.height}, pixel_bytes());
    }

    template <typename Void>
    Array<Void> first(std::int64_t count) const {
      ArrayShape shape = shape_;
      shape.planes = count;
      return {bytes_.get(), shape,
              ArrayStrides{pixel_bytes(), shape.width * pixel_bytes(), traits(shape.type).bytes,
                           tile_bytes()}};
    }

   private:
    using Bytes = std::byte[];  // NOLINT(modernize-avoid-c-arrays): a vector would clear them.

    std::int64_t pixel_bytes() const { return shape_.bands * traits(shape_.type).bytes; }
    std::int64_t tile_bytes() const { return shape_.width * shape_.height * pixel_bytes(); }

    ArrayShape shape_;
    std::unique_ptr<Bytes> bytes_;
  };

  struct Batch {
    Tiles tiles;
    std::vector<std::int64_t> indices;
  };

  /// Returns the batch if this tile completes it.
  std::optional<Batch> add_to_batch(std::int64_t index, const PixelView& pixels) {
    const std::scoped_lock lock(filling_);
    Batch& batch = open_ ? *open_ : open_.emplace(Batch{{tile_shape_, call_->function.batch}});
    copy_overlap(pixels, batch.tiles.view(std::ssize(batch.indices), pixels.rect.x, pixels.rect.y));
    batch.indices.push_back(index);
    const bool is_last = --tiles_to_come_ == 0;
    return is_last || std::ssize(batch.indices) == call_->function.batch
               ? std::exchange(open_, std::nullopt)
               : std::nullopt;
  }

  void run(const Batch& batch) {
    const std::int64_t count = std::ssize(batch.indices);
    const Tiles results(result_shape_, count);
    call_function(batch.tiles.first<const void>(count), results.first<void>(count));

    const std::unique_ptr<formats::BlockWriter> spooling = spool_.sink->writer({});
    const std::int64_t halo_px = call_->function.halo_px;
    for (std::int64_t nth = 0; nth < count; ++nth) {
      const std::int64_t index = batch.indices[nth];
      const Rect rect = header().layout.grid.rect(index);
      spooling->encode(index, results.view(nth, rect.x - halo_px, rect.y - halo_px).subview(rect));
      spooling->write();
      const std::scoped_lock lock(readiness_);
      is_ready_[index] = true;
    }
  }

  /// A function that has failed is not called again.
  void call_function(const InputArray& tiles, const OutputArray& results) {
    const std::scoped_lock lock(calling_);
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    try {
      call_->function.apply(tiles, results);
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
  }

  std::shared_ptr<const graph::TileCall> call_;
  ArrayShape tile_shape_;
  ArrayShape result_shape_;
  formats::Spool spool_;

  std::mutex filling_;
  std::optional<Batch> open_;
  std::int64_t tiles_to_come_;

  std::mutex calling_;
  std::exception_ptr failure_;

  mutable std::mutex readiness_;
  std::vector<bool> is_ready_;
};

}  // namespace

Rect tiles_for(const Rect& wanted, const plan::Store& tiles, const plan::Store& results) {
  const Rect span = results.layout.grid.span(wanted);
  const std::int64_t side_px = tiles.call->side_px();
  return {span.x * side_px, span.y * side_px, span.width * side_px, span.height * side_px};
}

void open_function(OpenStore& tiles, OpenStore& results, const std::filesystem::path& folder) {
  const auto calls = std::make_shared<FunctionCalls>(tiles, results, folder);
  tiles.sink = calls;
  results.source = calls;
}

}  // namespace millrace::exec
