#include "io/sink.hpp"

#include <string>

#include "core/error.hpp"
#include "io/tiff/tiff_sink.hpp"
#include "io/vips/savers.hpp"
#include "io/vips/vips_sink.hpp"

namespace millrace::io {
namespace {

std::string lower_case_extension(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) {
    if (letter >= 'A' && letter <= 'Z') {
      letter += 'a' - 'A';
    }
  }
  return extension;
}

/// Null for a TIFF.
const vips::Saver* saver_for(const std::filesystem::path& path) {
  const std::string extension = lower_case_extension(path);
  if (extension == ".tif" || extension == ".tiff") {
    return nullptr;
  }
  const vips::Saver* saver = vips::find_saver(extension);
  if (saver == nullptr) {
    fail(ErrorKind::job, "{}: the extension chooses the format, and must be one of .tif, .tiff, {}",
         path.string(), vips::saver_extensions());
  }
  return saver;
}

}  // namespace

BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format) {
  const vips::Saver* saver = saver_for(path);
  return saver ? vips::sink_layout(*saver, path, info, format)
               : tiff::sink_layout(path, info, format);
}

std::unique_ptr<Sink> create_sink(const std::filesystem::path& path, const ImageInfo& info,
                                  const OutputFormat& format) {
  const vips::Saver* saver = saver_for(path);
  return saver ? vips::create_sink(*saver, path, info, format)
               : tiff::create_sink(path, info, format);
}

}  // namespace millrace::io
