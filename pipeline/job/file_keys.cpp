#include "job/file_keys.hpp"

#include <utility>

#include "core/image_info.hpp"
#include "core/planes.hpp"

namespace millrace::job {
namespace {

using stage::Kind;
using stage::Parameter;

Parameter integer_key(const char* name, double minimum, double maximum, const char* help) {
  return {
      .name = name, .kind = Kind::integer, .help = help, .minimum = minimum, .maximum = maximum};
}

Parameter choice_key(const char* name, std::vector<std::string> choices, const char* help) {
  return {.name = name, .kind = Kind::choice, .help = help, .choices = std::move(choices)};
}

Parameter nodata_key(const char* help) {
  return {.name = "nodata", .help = help, .choices = {"nan", "none"}};
}

std::vector<std::string> type_names() {
  std::vector<std::string> names;
  names.reserve(sample_types().size());
  for (const SampleTraits& type : sample_types()) {
    names.emplace_back(type.name);
  }
  return names;
}

}  // namespace

const std::vector<Parameter>& input_keys() {
  static const std::vector<Parameter> keys{
      {"path", Kind::texts, "The file; for the first input, a glob, a folder or a list too"},
      integer_key("page", 0, max_planes - 1, "One plane of the file; all if not given"),
      integer_key("level", 0, 255, "A reduced level of a pyramid; 0 is the full size"),
      nodata_key("In place of what the file declares"),
      {"unscale", Kind::boolean, "Applies the file's scale and offset to its values"},
      {"orient", Kind::boolean, "false takes the pixels as they are stored"},
      choice_key("palette", {"rgb", "index"}, "Whether a palette gives colours or indices")};
  return keys;
}

const std::vector<Parameter>& output_keys() {
  static const std::vector<Parameter> keys{
      {"path", Kind::text, "The file; its extension chooses the format"},
      {"from", Kind::image, "An input or a result; the last result if not given"},
      choice_key("type", type_names(), "Values are rounded and saturated, never rescaled"),
      {"clip", Kind::boolean, "Allows an integer type narrower than an integer result's"},
      choice_key("compression", {"deflate", "none", "zstd", "lzw", "jpeg", "g4"}, "For TIFF"),
      integer_key("compression_level", 0, 22, "The codec's level"),
      integer_key("quality", 1, 100, "For lossy formats"),
      integer_key("tile", 0, max_side_px, "The side of a TIFF's tiles; 0 writes strips"),
      choice_key("layout", {"plain", "pyramid", "cog", "ome"}, "All but plain have reduced levels"),
      choice_key("levels_filter", {"mean", "nearest"}, "How levels are reduced"),
      nodata_key("In place of the result's"),
      choice_key("metadata", {"all", "icc", "none"}, "What is kept"),
      choice_key("encoder", {"auto", "host", "device"}, "Where deflate runs"),
      {"sync", Kind::boolean, "Flushes to disk before the file takes its name"}};
  return keys;
}

}  // namespace millrace::job
