#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/dataset.hpp"
#include "storage/location.hpp"

// File formats. To add one, derive from Driver in a folder of its own, and add a row to
// builtin_drivers() in driver.cpp. The first row that recognises a file wins.
namespace millrace::formats {

/// What a format can store, and how it is written. The planner converts an image, or refuses a job,
/// where an output's format lacks an ability.
struct WriteAbilities {
  bool holds_profile = false;  ///< An ICC profile.
  bool holds_mask = false;     ///< A layer beside the pixels that marks nodata.
  bool holds_alpha = false;
  bool holds_georeferencing = false;
  bool holds_palette_alpha = false;  ///< Transparency for each entry of a palette.
  bool holds_min_white = false;      ///< Samples in which 0 is white.
  bool holds_levels = false;         ///< Reduced levels, which the `layout` key asks for.
  bool holds_planes = false;         ///< More than one plane in a file.
  /// False for a format that is lossy by default, and so blurs samples of few bits together.
  bool keeps_values = true;
  bool has_compression_key = false;  ///< The `compression` key chooses among codecs.
  bool encodes_in_parallel = false;
  /// Shards can encode its blocks apart, for a merge to join. See Driver::create_part_writer().
  bool can_be_made_in_parts = false;
  bool is_hyperstack = false;  ///< The format is that of `layout: imagej`.
  /// The file has a row for each label, and no pixels. formats/tables/driver.hpp says what it
  /// takes.
  bool lists_objects = false;
};

/// A file that is being opened, as each driver in turn is shown it.
struct OpenRequest {
  const storage::Location& location;
  const ReadOptions& options;
  storage::File file;
  std::string first_bytes;  ///< Up to 4 KiB; fewer if the file is shorter.
};

class PartFile;
class PartWriter;

/// Reads a format, writes it, or both. A driver that reads has `input_extensions`, and overrides
/// recognises() and open(). One that writes has `output_extensions`, and overrides block_layout()
/// and create(). Drivers are immutable, and threads share them.
class Driver {
 public:
  /// Extensions are in lower case, with their dot.
  struct Traits {
    std::string name;  ///< For messages: "TIFF".
    /// The extensions by which images are picked from a folder. A file is opened by its content.
    std::vector<std::string> input_extensions;
    /// The extensions that choose this driver for an output.
    std::vector<std::string> output_extensions;
    std::string media_type;  ///< As HTTP names the format: "image/tiff".
    WriteAbilities abilities;
    bool may_hold_gml = false;  ///< A file may have georeferencing that only GDAL can parse.
    bool is_gdal = false;
    bool is_folder = false;  ///< An image is a folder of files, which has no sidecars.
  };

  explicit Driver(Traits traits) : traits_(std::move(traits)) {}
  virtual ~Driver() = default;

  const Traits& traits() const { return traits_; }
  const WriteAbilities& abilities() const { return traits_.abilities; }

  // Reading. Every failure is an ErrorKind::file that names the file.

  /// Whether the file is in this format. Most drivers look only at the first bytes.
  virtual bool recognises(const OpenRequest& /*request*/) const { return false; }

  /// Opens a file that this driver has recognised.
  virtual std::unique_ptr<Dataset> open(OpenRequest request) const;

  /// The files that the driver opens by name to read the image.
  virtual std::vector<std::filesystem::path> data_files(const OpenRequest& /*request*/) const {
    return {};
  }

  // Describing one plane of an output. These functions change no file. They throw ErrorKind::job
  // if the format cannot hold the image, or cannot meet a key of `format`.

  /// The driver that writes this format's files in a layout.
  virtual const Driver& for_layout(Layout /*layout*/) const { return *this; }

  /// The layers that the writer will take, with the pixels at full size first.
  virtual std::vector<Layer> layers(const storage::Location& /*output*/, const ImageInfo& /*info*/,
                                    const OutputFormat& /*format*/) const {
    return {Layer{}};
  }

  /// The blocks in which the writer takes a layer.
  BlockLayout layout(const storage::Location& output, const ImageInfo& info,
                     const OutputFormat& format, Layer layer = {}) const;

  /// A warning for each thing that the file will not state, or not keep exactly.
  std::vector<std::string> losses(const storage::Location& output, const ImageInfo& info,
                                  const OutputFormat& format) const;

  /// The latest revision that changed which pixels or masks the format stores for such an image.
  virtual Revision revision(const ImageInfo& /*info*/, const OutputFormat& /*format*/) const {
    return Revision::first;
  }

  /// Returns `format` without the keys that this format would refuse.
  virtual OutputFormat keys_that_apply(const OutputFormat& format) const {
    return {.sync = format.sync};
  }

  // Writing. Every failure is an ErrorKind::file that names the output.

  /// Begins the output at its first plane, and makes any missing folders.
  virtual std::unique_ptr<DatasetWriter> create(const storage::Location& output, const Stack& stack,
                                                const OutputFormat& format) const;

  /// Begins a run's share of the output. `part` must outlive the writer.
  virtual std::unique_ptr<PartWriter> create_part_writer(PartFile& part,
                                                         const storage::Location& output,
                                                         const Stack& stack,
                                                         const OutputFormat& format) const;

 protected:
  /// The format's own part of layout(), which has checked `format` against the abilities.
  virtual BlockLayout block_layout(const storage::Location& output, const ImageInfo& info,
                                   const OutputFormat& format, Layer layer) const;

  /// For losses(): the names of the image's metadata that the format cannot hold, such as "IPTC".
  virtual std::vector<std::string> lost_metadata(const ImageInfo& /*info*/) const { return {}; }

 private:
  Traits traits_;
};

/// The formats that a job's inputs and outputs are resolved against. The first row that matches
/// a file wins.
class DriverTable {
 public:
  using Row = std::shared_ptr<const Driver>;

  explicit DriverTable(std::vector<Row> rows) : rows_(std::move(rows)) {}

  /// A copy of the table with `row` ahead of all others.
  DriverTable with(Row row) const;

  /// Opens an image with the driver that recognises its content. Throws ErrorKind::file, naming the
  /// file, if it is missing, damaged, past a limit or not understood; so do the dataset's
  /// functions.
  std::unique_ptr<Dataset> open(const storage::Location& input,
                                const ReadOptions& options = {}) const;

  /// The files that open() would read besides `input`: its sidecars, and any that it names.
  std::vector<std::filesystem::path> other_files(const storage::Location& input,
                                                 const ReadOptions& options) const;

  /// The driver that an output's extension chooses. Null if there is none.
  const Driver* find_writer(const std::filesystem::path& output) const;
  /// As find_writer(), but throws ErrorKind::job, with the known extensions, if there is none.
  const Driver& writer_for(const std::filesystem::path& output,
                           Layout layout = Layout::plain) const;

  /// The extensions by which images are picked from a folder.
  std::vector<std::string> input_extensions() const;

 private:
  /// Reads the first bytes into `request`, and finds the driver that recognises them.
  const Driver& reader_for(OpenRequest& request) const;
  [[noreturn]] void fail_unrecognised(const OpenRequest& request) const;

  std::vector<Row> rows_;
};

/// The table of the formats that Millrace comes with.
const DriverTable& builtin_drivers();

/// Opens an image with the built-in drivers.
inline std::unique_ptr<Dataset> open_image(const std::filesystem::path& path,
                                           const ReadOptions& options = {}) {
  return builtin_drivers().open(path, options);
}

/// The names of the loaders that are unfit for untrusted files, for ReadOptions::allowed_loaders.
const std::vector<std::string>& untrusted_loaders();

}  // namespace millrace::formats
