#include "formats/tiff/hyperstack.hpp"

#include <fmt/format.h>
#include <glib.h>
#include <tiff.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "formats/band_copy.hpp"
#include "formats/direct_writer.hpp"
#include "formats/tiff/plane_directories.hpp"
#include "formats/tiff/series.hpp"

namespace millrace::formats::tiff {
namespace {

/// ImageJ shows no more channels together.
constexpr int most_composite_channels = 7;

bool is_rgb_picture(const ImageInfo& info) {
  return info.colour == Colour::rgb && info.bands == 3 && info.type == SampleType::uint8;
}

/// Plans a plane as one strip for each channel. Throws ErrorKind::job if ImageJ could not open it.
PlanePlan plan_pages(const std::string& name, ImageInfo info, const OutputFormat& format) {
  if (format.compression.value_or(Compression::none) != Compression::none ||
      format.tile_px.value_or(0) != 0 || format.compression_level || format.quality ||
      format.predictor.value_or(false)) {
    fail(ErrorKind::job, "{}: layout imagej has neither compression nor tiles; remove their keys",
         name);
  }
  if (info.type == SampleType::int8) {
    fail(ErrorKind::job, "{}: ImageJ has no int8; set type: int16", name);
  }
  PlanePlan plan{.layout = Layout::imagej, .channels = is_rgb_picture(info) ? 1 : info.bands};
  plan.pixels = {.compression = Compression::none,
                 .tiled = false,
                 .segment = info.size,
                 .bands = info.bands / plan.channels,
                 .type = info.type};
  if (plan.pixels.segment_bytes() > INT32_MAX) {
    fail(ErrorKind::job, "{}: ImageJ opens no plane of more than 2 GiB; write an .ome.tif", name);
  }
  if (plan.channels > 1) {
    info.colour = Colour::grey;
    info.alpha.reset();
  }
  // ImageJ takes the resolution to be in the unit of the description.
  if (const std::optional<PixelSize> size = std::exchange(info.metadata.pixel_size, std::nullopt)) {
    info.metadata.resolution = {1 / size->width_um, 1 / size->height_um, ResolutionUnit::none};
  }
  plan.info = std::move(info);
  return plan;
}

Grid blocks_of(const ImageInfo& info) {
  return {info.size, {info.size.width, rows_per_block(info)}};
}

std::string description_of(const ImageInfo& info, int channels, const PlaneSeries& planes) {
  const Axis depth = planes.axis('Z');
  const Axis time = planes.axis('T');
  std::string text =
      fmt::format("ImageJ=1.11a\nimages={}\nchannels={}\nslices={}\nframes={}\nhyperstack=true\n",
                  channels * planes.count, channels, depth.size, time.size);
  if (channels > 1) {
    text += channels <= most_composite_channels ? "mode=composite\n" : "mode=grayscale\n";
  }
  if (info.metadata.pixel_size) {
    text += "unit=micron\n";
  }
  if (const std::optional<double> unit_um = length_of_unit(depth.unit); unit_um && depth.step) {
    text += fmt::format("zunit=micron\nspacing={}\n", *depth.step * *unit_um);
  }
  static const std::map<std::string, double> units_in_s{{"ps", 1e-12}, {"ns", 1e-9}, {"µs", 1e-6},
                                                        {"ms", 1e-3},  {"s", 1},     {"min", 60},
                                                        {"h", 3600},   {"d", 86'400}};
  if (time.step && units_in_s.contains(time.unit)) {
    text += fmt::format("finterval={}\n", *time.step * units_in_s.at(time.unit));
  }
  return text;
}

/// A ramp from black to a channel's colour: 256 reds, then the greens, then the blues.
std::string lut_of(const ImageInfo& info, int channel) {
  std::uint32_t rgb =
      info.colour == Colour::rgb && channel < 3 ? 0xFF0000 >> 8 * channel : 0xFFFFFF;
  if (!info.metadata.bands.empty()) {
    rgb = colour_of_channel(info.metadata.bands[channel].channel).value_or(rgb);
  }
  std::string lut;
  for (const int shift : {16, 8, 0}) {
    for (std::uint32_t level = 0; level < 256; ++level) {
      lut += static_cast<char>(level * (rgb >> shift & 255) / 255);
    }
  }
  return lut;
}

std::string utf16_of(const std::string& text) {
  glong units = 0;
  const std::unique_ptr<gunichar2, decltype(&g_free)> converted(
      g_utf8_to_utf16(text.c_str(), -1, nullptr, &units, nullptr), g_free);
  return converted ? std::string(reinterpret_cast<const char*>(converted.get()), 2 * units) : "";
}

/// ImageJ's own tags hold a header of entry types and their counts, and then the entries. Each
/// page's label is its channel's name.
void set_channel_tags(IfdWriter& directory, const ImageInfo& info, int channels,
                      std::int64_t planes) {
  const std::vector<BandMetadata>& bands = info.metadata.bands;
  const auto has_name = [](const BandMetadata& band) { return !band.name.empty(); };
  const auto has_colour = [](const BandMetadata& band) {
    return colour_of_channel(band.channel).has_value();
  };
  std::vector<std::uint32_t> header{imagej_magic};
  std::vector<std::string> entries(1);
  if (channels == info.bands && std::ranges::any_of(bands, has_name)) {
    header.insert(header.end(),
                  {imagej_labels_type, static_cast<std::uint32_t>(planes * channels)});
    for (std::int64_t page = 0; page < planes * channels; ++page) {
      entries.push_back(utf16_of(bands[page % channels].name));
    }
  }
  if (channels > 1 && (info.colour == Colour::rgb || std::ranges::any_of(bands, has_colour))) {
    header.insert(header.end(), {imagej_luts_type, static_cast<std::uint32_t>(channels)});
    for (int channel = 0; channel < channels; ++channel) {
      entries.push_back(lut_of(info, channel));
    }
  }
  if (info.bands == 1 && info.metadata.palette.empty() && std::ranges::any_of(bands, has_colour)) {
    std::vector<std::uint16_t> colour_map;
    for (const char level : lut_of(info, 0)) {
      colour_map.push_back(static_cast<std::uint8_t>(level) * 257);
    }
    directory.set_shorts(TIFFTAG_COLORMAP, colour_map);
  }
  if (entries.size() == 1) {
    return;
  }
  entries.front().assign(reinterpret_cast<const char*>(header.data()), 4 * header.size());
  std::string all;
  std::vector<std::uint32_t> lengths;
  for (const std::string& entry : entries) {
    all += entry;
    lengths.push_back(static_cast<std::uint32_t>(entry.size()));
  }
  directory.set_values(imagej_lengths_tag, TIFF_LONG, std::as_bytes(std::span(lengths)));
  directory.set_values(imagej_entries_tag, TIFF_BYTE, std::as_bytes(std::span(all)));
}

/// The first directory lies before the pixels, and the others behind them if offsets reach there.
class HyperstackSink final : public DatasetWriter {
 public:
  HyperstackSink(const storage::Location& output, const PlaneGroup& group, OutputFormat format)
      : format_(std::move(format)),
        info_(group.info),
        planes_{group.planes, group.axes},
        plan_(plan_pages(output.name(), info_, format_)),
        output_(output.create(format_.sync)) {
    constexpr std::int64_t page_bytes = 4096;
    pixels_offset_ = round_up(header_bytes + std::ssize(directory(0).serialise(0)), page_bytes);
  }

  std::unique_ptr<BlockWriter> writer(Layer /*layer*/) override {
    return std::make_unique<DirectWriter>(
        [this, rows = std::vector<std::byte>()](std::int64_t /*index*/,
                                                const PixelView& pixels) mutable {
          write_block(pixels, rows);
        });
  }

  void next_plane(const ImageInfo& /*info*/) override { ++plane_; }

  void finish(const Copying& /*copying*/) override {
    ensure(written_blocks_ == planes_.count * blocks_of(info_).count(), "every block was written");
    const std::int64_t pages = planes_.count * plan_.channels;
    const std::int64_t later_offset = round_up(offset_of(pages), 2);
    const bool lists_all =
        pages > 1 && later_offset <= UINT32_MAX && write_later_directories(later_offset);
    if (!lists_all) {
      output_.file().resize(offset_of(pages));
    }
    write(0, tiff_header(false, header_bytes) +
                 directory(0).serialise(header_bytes, lists_all ? later_offset : 0));
    output_.finish();
  }

  void publish(const std::stop_token& stop) override { output_.publish(format_.made, stop); }

 private:
  static constexpr std::int64_t header_bytes = 8;

  std::int64_t offset_of(std::int64_t page) const {
    return pixels_offset_ + page * plan_.pixels.segment_bytes();
  }

  void write(std::int64_t offset, const std::string& bytes) const {
    output_.file().write(offset, std::as_bytes(std::span(bytes)));
  }

  IfdWriter directory(std::int64_t page) const {
    const SegmentTable table{.channel = static_cast<int>(page % plan_.channels),
                             .offsets = {offset_of(page)},
                             .lengths = {plan_.pixels.segment_bytes()}};
    IfdWriter tags = directory_of(plan_, table, false);
    if (page == 0) {
      tags.set_text(TIFFTAG_IMAGEDESCRIPTION, description_of(info_, plan_.channels, planes_));
      set_channel_tags(tags, info_, plan_.channels, planes_.count);
    }
    return tags;
  }

  /// Returns false if they do not all fit below 4 GiB.
  bool write_later_directories(std::int64_t offset) const {
    const std::int64_t pages = planes_.count * plan_.channels;
    for (std::int64_t page = 1; page < pages; ++page) {
      const IfdWriter tags = directory(page);
      const std::int64_t end = offset + std::ssize(tags.serialise(0));
      if (end > UINT32_MAX) {
        return false;
      }
      write(offset, tags.serialise(offset, page + 1 < pages ? end : 0));
      offset = end;
    }
    return true;
  }

  void write_block(const PixelView& pixels, std::vector<std::byte>& rows) {
    const PlanePosition position = planes_.position_of(plane_);
    const std::int64_t first_page =
        (position.t * planes_.axis('Z').size + position.z) * plan_.channels;
    const std::int64_t sample_bytes = traits(info_.type).bytes;
    const Size samples{pixels.rect.width * plan_.pixels.bands, pixels.rect.height};
    const BandCopy copy{samples, plan_.channels, pixels.pitch_bytes / sample_bytes, 1,
                        samples.width};
    rows.resize(samples.area() * sample_bytes);
    for (int channel = 0; channel < plan_.channels; ++channel) {
      copy(sample_bytes, pixels.data + channel * sample_bytes, rows.data());
      output_.file().write(
          offset_of(first_page + channel) + pixels.rect.y * plan_.pixels.rows().bytes(), rows);
      output_.note_written(std::ssize(rows));
    }
    ++written_blocks_;
  }

  OutputFormat format_;
  ImageInfo info_;
  PlaneSeries planes_;
  PlanePlan plan_;
  storage::OutputFile output_;
  std::int64_t pixels_offset_ = 0;
  std::int64_t plane_ = 0;
  std::atomic<std::int64_t> written_blocks_ = 0;
};

class HyperstackDriver final : public Driver {
 public:
  HyperstackDriver()
      : Driver({.name = "ImageJ's layout",
                .abilities = {.holds_profile = true,
                              .holds_alpha = true,
                              .holds_georeferencing = true,
                              .holds_min_white = true,
                              .holds_planes = true,
                              .encodes_in_parallel = true,
                              .is_hyperstack = true}}) {}

  std::unique_ptr<DatasetWriter> create(const storage::Location& output, const Stack& stack,
                                        const OutputFormat& format) const override {
    if (stack.groups.size() > 1) {
      fail(ErrorKind::job,
           "{}: the planes are not one stack of like images; put {{page}} in the path",
           output.name());
    }
    return std::make_unique<HyperstackSink>(output, stack.groups.front(), format);
  }

 protected:
  BlockLayout block_layout(const storage::Location& output, const ImageInfo& info,
                           const OutputFormat& format, Layer /*layer*/) const override {
    const Grid blocks = blocks_of(info);
    return {.grid = blocks,
            .worker_bytes =
                blocks.block.height * plan_pages(output.name(), info, format).pixels.rows().bytes(),
            .useful_workers = 4};
  }

  std::vector<std::string> lost_metadata(const ImageInfo& info) const override {
    if (info.alpha) {
      return {"alpha, which becomes a channel"};
    }
    return {};
  }
};

}  // namespace

const Driver& hyperstack_driver() {
  static const HyperstackDriver driver;
  return driver;
}

}  // namespace millrace::formats::tiff
