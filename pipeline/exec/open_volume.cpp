#include "exec/open_volume.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "formats/direct_writer.hpp"

namespace millrace::exec {

using objects::SharedResult;

namespace {

class SummarySink final : public formats::BlockSink {
 public:
  using Writer = formats::ReducingWriter<objects::Bytes>;

  SummarySink(Writer::Reduce summarise, Writer::Store keep)
      : summarise_(std::move(summarise)), keep_(std::move(keep)) {}

  std::unique_ptr<formats::BlockWriter> writer(Layer /*layer*/) override {
    return std::make_unique<Writer>(summarise_, keep_);
  }

 private:
  Writer::Reduce summarise_;
  Writer::Store keep_;
};

/// One slice of a volume's result.
class ResultSource final : public formats::BlockSource {
 public:
  ResultSource(SharedResult result, std::int64_t z, const plan::Store& store)
      : result_(std::move(result)),
        first_tile_(z * store.layout.grid.count()),
        header_{{store.layout.grid.image, store.bands, store.type}, store.layout} {}

  const formats::Header& header() const override { return header_; }
  std::unique_ptr<formats::BlockReader> reader() const override {
    return std::make_unique<Reader>(*this);
  }

 private:
  class Reader final : public formats::BlockReader {
   public:
    explicit Reader(const ResultSource& source) : source_(source) {}

    void read(std::int64_t index, std::span<std::byte> pixels) override {
      const Grid& grid = source_.header_.layout.grid;
      const std::int64_t pixel_bytes = source_.header_.info.pixel_bytes();
      source_.result_->fill(
          source_.first_tile_ + index,
          {pixels.data(), grid.rect(index), pixel_bytes, grid.block.width * pixel_bytes});
    }

   private:
    const ResultSource& source_;
  };

  SharedResult result_;
  std::int64_t first_tile_;
  formats::Header header_;
};

}  // namespace

OpenVolume::OpenVolume(const plan::Ring& ring, std::int64_t most_planes,
                       objects::Workspace workspace)
    : ring_(ring),
      workspace_(std::move(workspace)),
      summaries_{{ring.store.layout.grid, ring.ring.span}},
      unstarted_planes_(ring.slots == 0 ? 0 : std::min(ring.planes.count, most_planes)) {}

std::int64_t OpenVolume::slice_of(std::int64_t plane) const {
  return summaries_.volume.depth > 1 ? ring_.planes.position_of(plane).z : 0;
}

std::int64_t OpenVolume::first_plane_of(std::int64_t plane) const {
  return plane - slice_of(plane) * ring_.planes.stride_of('Z');
}

std::vector<std::int64_t> OpenVolume::planes_around(std::int64_t plane) const {
  std::vector<std::int64_t> planes{first_plane_of(plane)};
  while (std::ssize(planes) < summaries_.volume.depth) {
    planes.push_back(planes.back() + ring_.planes.stride_of('Z'));
  }
  return planes;
}

void OpenVolume::make_room() {
  if (std::ssize(results_) >= ring_.slots) {
    results_.clear();
  }
}

void OpenVolume::begin_volume() {
  make_room();
  // The results that are kept together share their files.
  if (results_.empty() || !summaries_.spool) {
    summaries_.spool = std::make_shared<objects::BlobSpool>(workspace_.folder);
  }
  summaries_.blobs.assign(summaries_.volume.tile_count(), {});
}

void OpenVolume::begin_plane(std::int64_t plane, std::shared_ptr<SavedSummaries> saved,
                             OpenStore& store) {
  --unstarted_planes_;
  const auto keep = [this, first_tile = slice_of(plane) * store.grid().count()](
                        std::int64_t index, std::span<const std::byte> summary) {
    summaries_.blobs.at(first_tile + index) = summaries_.spool->add(summary);
  };
  if (saved) {
    store.skip_outside(saved->share().value_or(Rect::of(store.grid().image)));
    saved->load([&](std::int64_t index, std::span<const std::byte> summary) {
      keep(index, summary);
      store.mark_done(index);
    });
  }
  store.sink = std::make_shared<SummarySink>(
      [this](std::int64_t /*index*/, const PixelView& pixels) {
        return naming_errors(ring_.ring.place,
                             [&] { return ring_.ring.function->summarise(pixels); });
      },
      [keep, saved = std::move(saved)](std::int64_t index, const objects::Bytes& summary) {
        keep(index, summary);
        if (saved) {
          saved->save(index, summary);
        }
      });
}

SharedResult OpenVolume::conclude() {
  ensure(std::ranges::count(summaries_.blobs, nullptr, &objects::SpooledBlob::file) == 0,
         "every tile of a volume has a summary");
  SharedResult result = naming_errors(
      ring_.ring.place, [&] { return ring_.ring.function->conclude(summaries_, workspace_); });
  summaries_.blobs = std::vector<objects::SpooledBlob>();
  return result;
}

void OpenVolume::keep_result(std::int64_t plane, SharedResult result) {
  make_room();
  results_[first_plane_of(plane)] = std::move(result);
}

void OpenVolume::open_for_reading(std::int64_t plane, OpenStore& store) const {
  store.source = std::make_shared<ResultSource>(results_.at(first_plane_of(plane)), slice_of(plane),
                                                store.store);
}

std::int64_t OpenVolume::remaining_px() const {
  return std::max<std::int64_t>(unstarted_planes_, 0) * ring_.store.layout.grid.image.area();
}

}  // namespace millrace::exec
