#include "formats/zarr/driver.hpp"

#include <algorithm>

#include "core/zarr_store.hpp"
#include "formats/zarr/sink.hpp"
#include "formats/zarr/source.hpp"
#include "formats/zarr/store_plan.hpp"

namespace millrace::formats::zarr {
namespace {

class ZarrDriver final : public Driver {
 public:
  ZarrDriver()
      : Driver({.name = "Zarr",
                .input_extensions = {".zarr"},
                .output_extensions = {".zarr"},
                .abilities = {.holds_profile = true,
                              .holds_alpha = true,
                              .holds_levels = true,
                              .holds_planes = true,
                              .encodes_in_parallel = true,
                              .can_be_made_in_parts = true},
                .is_folder = true}) {}

  bool recognises(const OpenRequest& request) const override {
    return request.file.name() != request.location.name();  // See Location::open().
  }

  std::unique_ptr<Dataset> open(OpenRequest request) const override {
    const std::optional<Node> root = Node::find(request.location);
    if (!root) {
      request.file.fail("it was removed while it was being read");
    }
    return open_planes(Image::of(*root, request.options), request.options);
  }

  /// A link may lead to an array outside the store.
  std::vector<std::filesystem::path> data_files(const OpenRequest& request) const override {
    const std::optional<Node> root =
        request.file.remote() == nullptr ? Node::find(request.location) : std::nullopt;
    if (!root) {
      return {};
    }
    const std::filesystem::path array = canonical(Image::of(*root, request.options).folder.path());
    return lies_in(array, canonical(root->folder.path())) ? std::vector<std::filesystem::path>()
                                                          : std::vector{array};
  }

  std::vector<Layer> layers(const storage::Location& output, const ImageInfo& info,
                            const OutputFormat& format) const override {
    std::vector<Layer> all(StorePlan::of(output.name(), info, format).levels);
    for (int level = 0; level < std::ssize(all); ++level) {
      all[level].level = level;
    }
    return all;
  }

  std::unique_ptr<DatasetWriter> create(const storage::Location& output, const Stack& stack,
                                        const OutputFormat& format) const override {
    return create_sink(output, stack, format);
  }

  std::unique_ptr<PartWriter> create_part_writer(PartFile& part, const storage::Location& output,
                                                 const Stack& stack,
                                                 const OutputFormat& format) const override {
    return part_writer(part, output, stack, format);
  }

 protected:
  BlockLayout block_layout(const storage::Location& output, const ImageInfo& info,
                           const OutputFormat& format, Layer layer) const override {
    if (is_url(output.path().native())) {
      fail(ErrorKind::job,
           "{}: a Zarr store cannot appear whole on S3; write a folder and upload it",
           output.name());
    }
    return StorePlan::of(output.name(), info, format).layout(layer.level);
  }

  std::vector<std::string> lost_metadata(const ImageInfo& info) const override {
    const Metadata& metadata = info.metadata;
    const auto has_more_than_a_colour = [](const BandMetadata& band) {
      // Most writers give every channel an empty light path.
      const bool has_elements =
          !band.channel_elements.empty() && band.channel_elements != "<LightPath/>";
      return band.channel.size() > band.channel.count("Color") || has_elements ||
             !band.plane.empty();
    };
    std::vector<std::string> names;
    for (const auto& [is_lost, name] :
         {std::pair(!metadata.georeferencing.empty(), "georeferencing"),
          {!metadata.palette.empty(), "palette"},
          {!metadata.exif.empty(), "EXIF"},
          {!metadata.xmp.empty(), "XMP"},
          {!metadata.iptc.empty(), "IPTC"},
          {!metadata.items.empty(), "GDAL metadata"},
          {std::ranges::any_of(metadata.bands, has_more_than_a_colour),
           "records of its acquisition"}}) {
      if (is_lost) {
        names.emplace_back(name);
      }
    }
    return names;
  }
};

}  // namespace

DriverTable::Row driver() {
  return std::make_shared<ZarrDriver>();
}

std::vector<std::string> several_images_in(const storage::Location& store) {
  const std::optional<Node> root =
      may_be_zarr_store(store.path()) ? Node::find(store) : std::nullopt;
  std::vector<std::string> paths = root ? images_in(*root) : std::vector<std::string>();
  paths.resize(paths.size() > 1 ? paths.size() : 0);
  return paths;
}

}  // namespace millrace::formats::zarr
