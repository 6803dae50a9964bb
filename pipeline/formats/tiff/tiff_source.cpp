#include "formats/tiff/tiff_source.hpp"

#include <algorithm>
#include <utility>

#include "core/image_info.hpp"
#include "formats/tiff/plane_source.hpp"

namespace millrace::formats::tiff {
namespace {

class TiffFile final : public Dataset {
 public:
  TiffFile(storage::File file, ReadOptions options)
      : tiff_(std::move(file)),
        options_(std::move(options)),
        pages_(tiff_),
        contents_(read_contents(tiff_, pages_)) {
    planes_.count = 0;
    for (const Series& series : contents_.series) {
      first_planes_.push_back(planes_.count);
      planes_.count += series.planes();
      planes_.series.push_back({series.planes(), series.axes});
      if (series.channels > max_bands) {
        tiff_.file().fail("it has {} channels; the limit is {}", series.channels, max_bands);
      }
    }
    if (planes_.count > max_planes) {
      tiff_.file().fail("it has {} planes; the limit is {}", planes_.count, max_planes);
    }
  }

  const Planes& planes() const override { return planes_; }

  std::unique_ptr<BlockSource> open_plane(std::int64_t page) override {
    ensure(page >= 0 && page < planes_.count, "the plane exists");
    const auto first = std::prev(std::ranges::upper_bound(first_planes_, page));
    const Series& series = contents_.series[first - first_planes_.begin()];
    std::vector<ChannelPages> channels;
    for (const std::int64_t index :
         std::span(series.pages).subspan((page - *first) * series.channels, series.channels)) {
      channels.push_back(contents_.is_behind_one_page ? ChannelPages{pages_.levels_of(0), index}
                                                      : ChannelPages{pages_.levels_of(index)});
      if (const auto plane = series.ome_planes.find(index); plane != series.ome_planes.end()) {
        channels.back().ome_plane = plane->second;
      }
    }
    return open_plane_source(tiff_, channels, series, contents_, options_);
  }

 private:
  IfdReader tiff_;
  ReadOptions options_;
  Pages pages_;
  Contents contents_;
  std::vector<std::int64_t> first_planes_;  ///< Of each series.
  Planes planes_;
};

}  // namespace

bool recognises(const storage::File& file) {
  using namespace std::string_view_literals;
  const std::string start = file.peek(0, 4);
  return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

std::unique_ptr<Dataset> open_image(storage::File file, const ReadOptions& options) {
  return std::make_unique<TiffFile>(std::move(file), options);
}

}  // namespace millrace::formats::tiff
