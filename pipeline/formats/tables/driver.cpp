#include "formats/tables/driver.hpp"

#include <algorithm>
#include <utility>

#include "formats/direct_writer.hpp"
#include "formats/parts.hpp"
#include "formats/tables/columns.hpp"
#include "formats/tables/documents.hpp"
#include "objects/measurements.hpp"

namespace millrace::formats::tables {
namespace {

using objects::TileRecords;

/// A tile may have as many labels as pixels, so it is smaller where each label has many records.
/// It is larger in a large image, so that there are few to keep track of.
/// Parts hold the records of tiles, so this rule is part of their format.
Grid tiles_of(const ImageInfo& info) {
  std::int64_t side_px = 64;
  for (const int bits : {26, 32}) {
    side_px *= info.size.area() > std::int64_t{1} << bits ? 2 : 1;
  }
  for (int bands = info.bands; bands > 8; bands /= 4) {
    side_px /= 2;
  }
  return {info.size, smaller(info.size, {2 * side_px, side_px})};
}

class TableWriter final : public DatasetWriter {
 public:
  TableWriter(const storage::Location& location, const Stack& stack, const OutputFormat& format,
              bool has_outlines)
      : name_(location.name()),
        output_(location.create(format.sync)),
        made_(format.made),
        has_outlines_(has_outlines),
        columns_(stack, !has_outlines),
        info_(stack.groups.front().info),
        crs_name_(has_outlines ? geojson_crs_name(info_.metadata.georeferencing) : ""),
        table_(output_.folder()) {}

  std::unique_ptr<BlockWriter> writer(Layer /*layer*/) override {
    return std::make_unique<ReducingWriter<TileRecords>>(
        [this](std::int64_t index, const PixelView& pixels) {
          return naming_errors(
              name_, [&] { return TileRecords::of(index, pixels, info_, has_outlines_); });
        },
        [this](std::int64_t /*index*/, TileRecords records) { add(std::move(records)); });
  }

  void copy_from(const PartSet& parts, const Address& address, int /*levels*/,
                 const Copying& copying) override {
    for (const Stored& stored :
         parts.find_all(address.entry(Content::object_records), tiles_of(info_).count())) {
      fail_if_cancelled(copying.stop);
      objects::Bytes blob(stored.entry.bytes);
      stored.read(blob);
      add(TileRecords::unpack(blob));
    }
  }

  void next_plane(const ImageInfo& info) override {
    info_ = info;
    place_ = columns_.place_of(++plane_);
  }

  void finish(const Copying& copying) override {
    ensure(copying.workspace != nullptr, "a table has a workspace");
    naming_errors(name_, [&] {
      if (has_outlines_) {
        write_geojson(table_, columns_, crs_name_, *copying.workspace, output_);
      } else {
        write_csv(table_, columns_, *copying.workspace, output_);
      }
    });
    output_.finish();
  }

  void publish(const std::stop_token& stop) override { output_.publish(made_, stop); }

 private:
  void add(TileRecords records) { table_.add(std::move(records), place_.group, place_.z); }

  std::string name_;
  storage::OutputFile output_;
  std::string made_;
  bool has_outlines_;
  Columns columns_;
  ImageInfo info_;
  std::string crs_name_;  ///< Naming a CRS may fail, which should happen before the work.
  std::int64_t plane_ = 0;
  Columns::Place place_;
  objects::ObjectTable table_;
};

class TablePartWriter final : public PartWriter {
 public:
  TablePartWriter(PartFile& part, std::string name, bool has_outlines)
      : part_(part), name_(std::move(name)), has_outlines_(has_outlines) {}

  void begin_plane(const Address& address, const ImageInfo& info) override {
    entry_ = address.entry(Content::object_records);
    info_ = info;
  }

  std::vector<std::int64_t> finished_blocks(const PartSet& parts, Layer /*layer*/) override {
    std::vector<std::int64_t> indices;
    for (const Stored& stored : parts.find(entry_)) {
      indices.push_back(stored.entry.index);
    }
    return indices;
  }

  std::unique_ptr<BlockWriter> writer(Layer /*layer*/) override {
    return std::make_unique<ReducingWriter<objects::Bytes>>(
        [this](std::int64_t index, const PixelView& pixels) {
          return naming_errors(
              name_, [&] { return TileRecords::of(index, pixels, info_, has_outlines_).pack(); });
        },
        [this](std::int64_t index, const objects::Bytes& records) {
          part_.add(entry_, index, records);
        });
  }

 private:
  PartFile& part_;
  std::string name_;
  bool has_outlines_;
  Entry entry_;
  ImageInfo info_;
};

class TableDriver final : public Driver {
 public:
  TableDriver(std::string name, std::string extension, std::string media_type, bool has_outlines)
      : Driver({.name = std::move(name),
                .output_extensions = {std::move(extension)},
                .media_type = std::move(media_type),
                .abilities = {.holds_georeferencing = true,
                              .holds_planes = true,
                              .encodes_in_parallel = true,
                              .can_be_made_in_parts = true,
                              .lists_objects = true}}),
        has_outlines_(has_outlines) {}

  std::unique_ptr<DatasetWriter> create(const storage::Location& output, const Stack& stack,
                                        const OutputFormat& format) const override {
    return std::make_unique<TableWriter>(output, stack, format, has_outlines_);
  }

  std::unique_ptr<PartWriter> create_part_writer(PartFile& part, const storage::Location& output,
                                                 const Stack& /*stack*/,
                                                 const OutputFormat& /*format*/) const override {
    return std::make_unique<TablePartWriter>(part, output.name(), has_outlines_);
  }

 protected:
  BlockLayout block_layout(const storage::Location& output, const ImageInfo& info,
                           const OutputFormat& format, Layer /*layer*/) const override {
    if (format.compression || format.compression_level || format.quality || format.tile_px ||
        format.levels_filter || format.predictor || format.has_world_file) {
      fail(ErrorKind::job, "{}: {} holds no pixels, so remove the keys that say how to store them",
           output.name(), traits().name);
    }
    const Grid tiles = tiles_of(info);
    const std::int64_t tile_bytes =
        tiles.block.area() * TileRecords::worker_bytes_per_px(info.bands - 1);
    // A cap that is too small to finish the table is thus refused before the work.
    return {.grid = tiles,
            .worker_bytes = std::max(tile_bytes, objects::ObjectTable::usual_bytes),
            .is_compressed = true};
  }

  std::vector<std::string> lost_metadata(const ImageInfo& info) const override {
    const Georeferencing& ground = info.metadata.georeferencing;
    if (has_outlines_ && ground.places_pixels() && !ground.transform) {
      return {ground.rpc ? "RPC" : "control points"};
    }
    return {};
  }

 private:
  bool has_outlines_;
};

}  // namespace

DriverTable::Row csv_driver() {
  return std::make_shared<TableDriver>("CSV", ".csv", "text/csv", false);
}

DriverTable::Row geojson_driver() {
  return std::make_shared<TableDriver>("GeoJSON", ".geojson", "application/geo+json", true);
}

}  // namespace millrace::formats::tables
