#include "io/metadata/sidecars.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/units.hpp"

namespace millrace::io {
namespace {

bool is_readable_file(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::is_regular_file(path, unreadable) && access(path.c_str(), R_OK) == 0;
}

/// For a.tif: .tfw, .tifw and .wld, the first two in the case of its own extension.
std::vector<std::string> world_file_endings(const std::string& extension) {
  if (extension.size() < 3) {
    return {".wld"};
  }
  const char w = extension[1] >= 'A' && extension[1] <= 'Z' ? 'W' : 'w';
  return {{'.', extension[1], extension.back(), w}, extension + w, ".wld"};
}

/// Most of these files hold only the statistics that a viewer left.
const char* what_auxiliary_states(const std::filesystem::path& path) {
  const std::string xml = File::open_for_reading(path).peek(0, 64 * kib);
  const auto has_any = [&](std::initializer_list<const char*> elements) {
    return std::ranges::any_of(elements,
                               [&](auto name) { return xml.find(name) != std::string::npos; });
  };
  if (has_any({"<SRS", "<GeoTransform", "<GCPList", "\"RPC\""})) {
    return "georeferencing";
  }
  if (has_any({"<NoDataValue", "<Scale", "<Offset"})) {
    return "nodata, scale or offset";
  }
  return has_any({"<Description", "<CategoryNames", "<ColorTable", "<GDALRasterAttributeTable"})
             ? "names or colours"
             : nullptr;
}

}  // namespace

std::vector<std::string> unread_sidecars(const File& file, const Metadata& metadata) {
  const std::filesystem::path path = file.name();
  std::vector<std::string> endings;
  if (!metadata.georeferencing.transform) {
    endings = world_file_endings(path.extension().string());
  }
  if (!metadata.georeferencing.rpc) {
    endings.insert(endings.end(), {".RPB", ".rpb", "_RPC.TXT", "_rpc.txt"});
  }

  std::vector<std::string> unread;
  for (const std::string& ending : endings) {
    const std::string name = path.stem().string() + ending;
    if (is_readable_file(path.parent_path() / name)) {
      unread.push_back("georeferencing in " + name);
    }
  }
  const std::filesystem::path auxiliary = file.name() + ".aux.xml";
  if (const char* what = is_readable_file(auxiliary) ? what_auxiliary_states(auxiliary) : nullptr) {
    unread.push_back(fmt::format("{} in {}", what, auxiliary.filename().string()));
  }
  if (is_readable_file(file.name() + ".msk")) {
    unread.push_back(fmt::format("mask in {}.msk", path.filename().string()));
  }
  return unread;
}

std::vector<std::string> sidecars_of(const std::filesystem::path& path) {
  std::vector<std::string> found;
  for (const char* ending : {".ovr", ".msk", ".aux.xml"}) {
    if (is_readable_file(path.string() + ending)) {
      found.push_back(path.filename().string() + ending);
    }
  }
  return found;
}

}  // namespace millrace::io
