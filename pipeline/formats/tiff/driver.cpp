#include "formats/tiff/driver.hpp"

#include <utility>

#include "formats/tiff/hyperstack.hpp"
#include "formats/tiff/plane_plan.hpp"

namespace millrace::formats::tiff {
namespace {

class TiffDriver final : public Driver {
 public:
  TiffDriver()
      : Driver({.name = "TIFF",
                .input_extensions = {".tif", ".tiff", ".btf", ".tf8", ".qptiff"},
                .output_extensions = {".tif", ".tiff"},
                .media_type = "image/tiff",
                .abilities = {.holds_profile = true,
                              .holds_mask = true,
                              .holds_alpha = true,
                              .holds_georeferencing = true,
                              .holds_min_white = true,
                              .holds_levels = true,
                              .holds_planes = true,
                              .has_compression_key = true,
                              .encodes_in_parallel = true,
                              .can_be_made_in_parts = true}}) {}

  bool recognises(const OpenRequest& request) const override {
    return tiff::recognises(request.file);
  }

  std::unique_ptr<Dataset> open(OpenRequest request) const override {
    return tiff::open_image(std::move(request.file), request.options, request.location);
  }

  std::vector<std::filesystem::path> data_files(const OpenRequest& request) const override {
    return other_files_of(request.file, request.location);
  }

  const Driver& for_layout(Layout layout) const override {
    return layout == Layout::imagej ? hyperstack_driver() : *this;
  }

  std::vector<Layer> layers(const storage::Location& output, const ImageInfo& info,
                            const OutputFormat& format) const override {
    return plan_plane(output.path().string(), info, format).layers();
  }

  Revision revision(const ImageInfo& info, const OutputFormat& format) const override {
    const bool has_changed =
        format.layout == Layout::ome ? info.masked : keeps_channel_pages(info, format);
    return has_changed ? Revision::second : Revision::first;
  }

  OutputFormat keys_that_apply(const OutputFormat& given) const override {
    OutputFormat format = given;
    if (format.compression != Compression::jpeg) {
      format.quality.reset();
    }
    return format;
  }

  std::unique_ptr<DatasetWriter> create(const storage::Location& output, const Stack& stack,
                                        const OutputFormat& format) const override {
    return create_sink(output, stack, format);
  }

  std::unique_ptr<PartWriter> create_part_writer(PartFile& part, const storage::Location& output,
                                                 const Stack& /*stack*/,
                                                 const OutputFormat& format) const override {
    return part_writer(part, output.path(), format);
  }

 protected:
  BlockLayout block_layout(const storage::Location& output, const ImageInfo& info,
                           const OutputFormat& format, Layer layer) const override {
    return sink_layout(output.path(), info, format, layer);
  }
};

}  // namespace

DriverTable::Row driver() {
  return std::make_shared<TiffDriver>();
}

}  // namespace millrace::formats::tiff
