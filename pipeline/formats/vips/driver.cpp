#include "formats/vips/driver.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "core/text.hpp"
#include "formats/tiff/driver.hpp"
#include "formats/vips/loaders.hpp"
#include "formats/vips/savers.hpp"

namespace millrace::formats::vips {
namespace {

/// A row of loaders or savers has room for more extensions than it may use.
std::vector<std::string> used_extensions(std::span<const std::string_view> extensions) {
  return {extensions.begin(), std::ranges::find(extensions, "")};
}

class LoaderDriver final : public Driver {
 public:
  explicit LoaderDriver(const Loader& loader)
      : Driver({.name = std::string(loader.name),
                .input_extensions = used_extensions(loader.extensions)}),
        loader_(loader) {}

  bool recognises(const OpenRequest& request) const override {
    return loader_.recognises(request.first_bytes);
  }

  std::unique_ptr<Dataset> open(OpenRequest request) const override {
    return vips::open_image(std::move(request.file), loader_, request.options);
  }

 private:
  const Loader& loader_;
};

class SaverDriver final : public Driver {
 public:
  explicit SaverDriver(const Saver& saver)
      : Driver({.name = std::string(saver.name),
                .output_extensions = used_extensions(saver.extensions),
                .media_type = std::string(saver.media_type),
                .abilities = {.holds_profile = saver.holds_profile,
                              .holds_alpha = saver.holds_alpha,
                              .holds_palette_alpha = saver.holds_palette,
                              .keeps_values = saver.setting != Saver::Setting::quality,
                              .encodes_in_parallel = saver.name == "PNG" || saver.name == "JPEG"}}),
        saver_(saver) {}

  Revision revision(const ImageInfo& info, const OutputFormat& /*format*/) const override {
    return conversion_for(saver_, info).revision;
  }

  OutputFormat keys_that_apply(const OutputFormat& format) const override {
    OutputFormat kept{.sync = format.sync};
    if (saver_.setting == Saver::Setting::quality) {
      kept.quality = format.quality;
    }
    if (saver_.setting == Saver::Setting::compression_level && format.compression_level &&
        format.compression.value_or(Compression::deflate) == Compression::deflate) {
      kept.compression_level = std::min(*format.compression_level, highest_level);
    }
    return kept;
  }

  std::unique_ptr<DatasetWriter> create(const storage::Location& output, const Stack& stack,
                                        const OutputFormat& format) const override {
    return create_sink(saver_, output, stack.groups.front().info, format);
  }

 protected:
  BlockLayout block_layout(const storage::Location& output, const ImageInfo& info,
                           const OutputFormat& format, Layer /*layer*/) const override {
    return sink_layout(saver_, output.path(), info, format);
  }

  std::vector<std::string> lost_metadata(const ImageInfo& info) const override {
    return unwritten_metadata(saver_, conversion_for(saver_, info).written);
  }

 private:
  const Saver& saver_;
};

class SlideDriver : public Driver {
 public:
  using Driver::Driver;

  bool recognises(const OpenRequest& request) const override {
    return !request.first_bytes.empty() && is_allowed(slide_loader, request.options) &&
           is_slide(request.file, request.location.sandbox());
  }

  std::unique_ptr<Dataset> open(OpenRequest request) const override {
    if (request.file.remote() != nullptr) {
      request.file.fail("OpenSlide reads only local files, so download this slide first");
    }
    return open_slide(std::move(request.file), request.location.sandbox(), request.options);
  }

  /// A MIRAX slide has its data in a folder of its own name. A Hamamatsu slide has them in files
  /// whose names begin with its own.
  std::vector<std::filesystem::path> data_files(const OpenRequest& request) const override {
    const std::filesystem::path& path = request.location.path();
    const std::string extension = lower_case(path.extension());
    const bool is_mirax = extension == ".mrxs";
    if (!is_mirax && extension != ".vms" && extension != ".vmu") {
      return {};
    }
    std::vector<std::filesystem::path> files;
    const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
    std::error_code unreadable;
    for (const std::filesystem::path& file : std::filesystem::directory_iterator(
             is_mirax ? folder / path.stem() : folder, unreadable)) {
      const std::string ending = lower_case(file.extension());
      const bool is_data = ending == ".jpg" || ending == ".ngr" || ending == ".img";
      if (is_mirax || (is_data && file.filename().native().starts_with(path.stem().native()))) {
        files.push_back(file);
      }
    }
    return files;
  }
};

class LookalikeSlideDriver final : public SlideDriver {
 public:
  /// It lists no extensions, so that messages name slides only once.
  LookalikeSlideDriver() : SlideDriver({.name = "slides"}) {}

  bool recognises(const OpenRequest& request) const override {
    if (tiff::recognises(request.file)) {
      return tiff::is_vendor_slide(request.file);
    }
    // The file that names a MIRAX slide is, by its content, the JPEG of a thumbnail.
    const std::filesystem::path extension = request.location.path().extension();
    return extension == ".mrxs" || extension == ".MRXS";
  }
};

}  // namespace

DriverTable::Row reader(std::string_view name) {
  return std::make_shared<LoaderDriver>(loader_named(name));
}

DriverTable::Row writer(std::string_view name) {
  return std::make_shared<SaverDriver>(saver_named(name));
}

DriverTable::Row lookalike_slide_reader() {
  return std::make_shared<LookalikeSlideDriver>();
}

DriverTable::Row slide_reader() {
  return std::make_shared<SlideDriver>(Driver::Traits{
      .name = "slides",
      .input_extensions = {".svs", ".ndpi", ".scn", ".mrxs", ".bif", ".vms", ".vmu", ".svslide"}});
}

}  // namespace millrace::formats::vips
