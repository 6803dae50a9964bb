#include "formats/jpeg2000/driver.hpp"

#include <memory>
#include <string>
#include <utility>
#include "formats/adapters.hpp"
#include "formats/dataset.hpp"
#include "formats/jpeg2000/source.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/vips/loaders.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

class Jpeg2000Dataset final : public Dataset {
 public:
  Jpeg2000Dataset(std::shared_ptr<const DescribedFile> described, ReadOptions options)
      : described_(std::move(described)), options_(std::move(options)) {}

  const Planes& planes() const override { return planes_; }

  std::unique_ptr<BlockSource> open_plane(std::int64_t /*page*/) override {
    const int orientation = described_->description.header.info.metadata.orientation;
    return upright(open_source(described_), options_.orient ? orientation : 1,
                   options_.spool_folder);
  }

 private:
  std::shared_ptr<const DescribedFile> described_;
  ReadOptions options_;
  Planes planes_;
};

class Jpeg2000Driver final : public Driver {
 public:
  Jpeg2000Driver()
      : Driver({.name = std::string(format_name),
                .input_extensions = {".jp2", ".j2k"},
                .may_hold_gml = true}) {}

  bool recognises(const OpenRequest& request) const override {
    const std::string_view start = request.first_bytes;
    return part_of(start, 4).starts_with("jP  ") || start.starts_with(codestream_start);
  }

  std::unique_ptr<Dataset> open(OpenRequest request) const override {
    vips::check_allowed(request.file, vips::jpeg_2000_loader, request.options);
    Description description = describe(request.file, request.options);
    const ReadLayout layout = choose_layout(request.file, description, request.options);
    description.header.layout = layout.blocks;
    return std::make_unique<Jpeg2000Dataset>(
        std::make_shared<const DescribedFile>(
            DescribedFile{std::move(request.file), std::move(description), layout}),
        request.options);
  }
};

}  // namespace

DriverTable::Row driver() {
  return std::make_shared<Jpeg2000Driver>();
}

}  // namespace millrace::formats::jpeg2000
