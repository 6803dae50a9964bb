#include "formats/zarr/store_writer.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <utility>

#include "formats/band_copy.hpp"

namespace millrace::formats::zarr {
namespace {

/// Plain pages count as depth.
PlaneSeries planes_of(const std::string& name, const Stack& stack, const StorePlan& plan) {
  if (stack.groups.size() > 1) {
    fail(ErrorKind::job,
         "{}: the planes are not one stack of like images; put {{page}} in the path", name);
  }
  const PlaneGroup& group = stack.groups.front();
  std::vector<Axis> axes =
      group.axes.empty() && group.planes > 1 ? std::vector{Axis{'Z', group.planes}} : group.axes;
  if (plan.depth > 1 && axes.size() > 1 && axes.back().name != 'Z') {
    fail(ErrorKind::job, "{}: the input goes through t before z, so tile_z must be 1", name);
  }
  return {group.planes, axes};
}

/// Replacing a store removes all that it holds, such as a plate's fields or an image's labels.
void refuse_more_than_an_image(const storage::Location& store) {
  const std::optional<Node> root = Node::find(store);
  if (!root) {
    return;
  }
  std::set<std::string> own{"zarr.json", ".zgroup",    ".zarray",
                            ".zattrs",   ".zmetadata", ".DS_Store"};
  root->interpret([&] {
    for (const Json& multiscale : member(root->ome(), "multiscales")) {
      for (const Json& level : multiscale.at("datasets")) {
        const std::string path = level.at("path");
        own.insert(path.substr(0, path.find('/')));
      }
    }
  });
  for (const auto& entry : std::filesystem::directory_iterator(store.path())) {
    const std::string name = entry.path().filename();
    const bool is_chunk =
        root->is_array && name.find_first_not_of("c.0123456789") == std::string::npos;
    if (!is_chunk && !own.contains(name) && !storage::is_hidden_name(name)) {
      fail(ErrorKind::file,
           R"({}: replacing it would also remove its "{}"; move that away, or choose another path)",
           store.name(), name);
    }
  }
}

}  // namespace

/// Encodes and stores in one step, since a block is a chunk for each band.
class StoreWriter::Writer final : public BlockWriter {
 public:
  Writer(StoreWriter& store, int level, Listener listener)
      : store_(store),
        plan_(store.plan_),
        level_(level),
        listener_(std::move(listener)),
        array_(store.documents_.arrays.at(level)),
        samples_(array_.chunk_bytes() + ChunkDecoder::spare_bytes) {
    if (plan_.codec) {
      encoder_ = make_encoder(*plan_.codec, plan_.level, plan_.sample_bytes());
      stream_.resize(worst_bytes(array_.chunk_bytes()));
    }
  }

  void encode(std::int64_t index, const PixelView& pixels) override {
    for (int band = 0; band < plan_.info.bands; ++band) {
      add_slice(index, band, pixels);
    }
  }

  void adopt(std::int64_t index, std::span<const PackedTile> streams, std::byte* packed) override {
    for (int band = 0; band < plan_.info.bands; ++band) {
      const std::span bytes(packed + streams[band].offset, streams[band].bytes);
      if (streams[band].for_host) {
        add_chunk(index, band, encoded(bytes));
      } else {
        add_chunk(index, band, bytes.first(holds_only_fill(bytes) ? 0 : bytes.size()));
      }
    }
  }

  void write() override { listener_.on_block(); }

 private:
  std::span<std::byte> chunk() { return std::span(samples_).first(array_.chunk_bytes()); }

  void fill(std::span<std::byte> samples) const {
    const BandCopy repeat{{std::ssize(samples) / array_.sample_bytes, 1}, 0, 0, 1};
    repeat(array_.sample_bytes, array_.fill.data(), samples.data());
  }

  bool is_fill(std::span<const std::byte> samples) const {
    const std::span<const std::byte> rest = samples.subspan(array_.sample_bytes);
    return std::ranges::equal(array_.fill, samples.first(array_.sample_bytes)) &&
           std::memcmp(samples.data(), rest.data(), rest.size()) == 0;
  }

  /// Decodes a gzip stream only if its trailer has the CRC of a chunk of the fill value.
  bool holds_only_fill(std::span<const std::byte> stream) {
    constexpr std::size_t trailer_bytes = 8;
    if (!crc_of_fill_) {
      fill(chunk());
      crc_of_fill_ = libdeflate_crc32(0, chunk().data(), chunk().size());
    }
    return std::memcmp(stream.last(trailer_bytes).data(), &*crc_of_fill_, sizeof *crc_of_fill_) ==
               0 &&
           ChunkDecoder({Codec::gzip}).decode(stream, samples_) && is_fill(chunk());
  }

  void add_slice(std::int64_t index, int band, const PixelView& pixels) {
    const std::int64_t z = store_.position().z;
    const std::int64_t bytes = plan_.slice_bytes();
    const std::int64_t start = z % plan_.depth * bytes;
    const std::span slice = chunk().subspan(start, bytes);
    if (pixels.rect.size() != plan_.tile) {
      fill(slice);
    }
    const BandCopy copy{pixels.rect.size(), plan_.info.bands,
                        pixels.pitch_bytes / array_.sample_bytes, 1, plan_.tile.width};
    copy(array_.sample_bytes, pixels.data + band * array_.sample_bytes, slice.data());

    // The slices of a chunk wait in the spool for its last.
    const std::int64_t spooled_at =
        ((store_.first_blocks_[level_] + index) * plan_.info.bands + band) * array_.chunk_bytes();
    if (z + 1 < store_.planes_.axis('Z').size && (z + 1) % plan_.depth != 0) {
      store_.spool_.value().file().write(spooled_at + start, slice);
      return;
    }
    if (start > 0) {
      store_.spool_.value().file().read(spooled_at, chunk().first(start));
    }
    fill(chunk().subspan(start + bytes));
    add_chunk(index, band, encoded(chunk()));
  }

  /// Empty if every sample is the fill value.
  std::span<const std::byte> encoded(std::span<const std::byte> samples) {
    if (is_fill(samples)) {
      return {};
    }
    return encoder_ ? std::span(stream_).first(encoder_->encode(samples, stream_)) : samples;
  }

  void add_chunk(std::int64_t index, int band, std::span<const std::byte> stream) {
    const Shape position = store_.position_of(level_, index, band);
    if (const std::optional<FileDigest> digest =
            store_.files_.add(store_.key_of(level_, position), array_, position, stream)) {
      const BlockLayout layout = plan_.layout(level_);
      listener_.on_file({level_, band, layout.files().touching(layout.grid.rect(index)).front()},
                        *digest);
    }
  }

  StoreWriter& store_;
  const StorePlan& plan_;
  int level_;
  Listener listener_;
  const Array& array_;
  std::vector<std::byte> samples_;
  std::vector<std::byte> stream_;
  std::unique_ptr<Encoder> encoder_;
  std::optional<std::uint32_t> crc_of_fill_;
};

StoreWriter::StoreWriter(const storage::Location& output, const Stack& stack,
                         const OutputFormat& format)
    : plan_(StorePlan::of(output.name(), stack.groups.front().info, format)),
      planes_(planes_of(output.name(), stack, plan_)),
      documents_(describe_store(plan_, planes_.axes)),
      folder_(
          output.path(), output.sandbox(), [output] { refuse_more_than_an_image(output); },
          format.draft) {
  for (int level = 0; level < plan_.levels; ++level) {
    first_blocks_.push_back(first_blocks_.back() + plan_.grid(level).count());
  }
  if (plan_.depth > 1) {
    spool_.emplace(folder_.parent(), output.name()).drop_name();
  }
}

std::unique_ptr<BlockWriter> StoreWriter::writer(int level, Listener listener) {
  return std::make_unique<Writer>(*this, level, std::move(listener));
}

void StoreWriter::write_documents() const {
  for (const auto& [path, text] : documents_.files) {
    folder_.open(path).write(0, std::as_bytes(std::span(text)));
  }
}

Shape StoreWriter::position_of(int level, std::int64_t block, int band) const {
  const std::int64_t columns = plan_.grid(level).columns();
  const std::map<char, std::int64_t> along{{'t', position().t},
                                           {'c', band},
                                           {'z', position().z / plan_.depth},
                                           {'y', block / columns},
                                           {'x', block % columns}};
  Shape shape;
  for (const char name : documents_.dimensions) {
    shape.push_back(along.at(name));
  }
  return shape;
}

std::string StoreWriter::key_of(int level, const Shape& position) const {
  return fmt::format("{}/{}", level, documents_.arrays.at(level).key_of(position));
}

std::string StoreWriter::key_of(const FileId& file) const {
  const BlockLayout layout = plan_.layout(file.level);
  const Rect blocks = layout.grid.span(layout.files().rect(file.index));
  return key_of(file.level,
                position_of(file.level, blocks.y * layout.grid.columns() + blocks.x, file.band));
}

}  // namespace millrace::formats::zarr
