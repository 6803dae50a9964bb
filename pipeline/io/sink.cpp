#include "io/sink.hpp"

#include "io/tiff/tiff_sink.hpp"

namespace millrace::io {

BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format) {
  return tiff::sink_layout(path, info, format);
}

std::unique_ptr<Sink> create_sink(const std::filesystem::path& path, const ImageInfo& info,
                                  const OutputFormat& format) {
  return tiff::create_sink(path, info, format);
}

}  // namespace millrace::io
