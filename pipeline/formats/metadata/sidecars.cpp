#include "formats/metadata/sidecars.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/path_sandbox.hpp"
#include "core/units.hpp"

namespace millrace::formats {
namespace {

bool is_readable_file(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::is_regular_file(path, unreadable) && access(path.c_str(), R_OK) == 0;
}

/// The endings that a world file may have. For a.tif they are .tfw, .tifw and .wld, and the first
/// two follow the letter case of the image's extension.
std::vector<std::string> world_file_endings(const std::string& extension) {
  if (extension.size() < 3) {
    return {".wld"};
  }
  const char w = extension[1] >= 'A' && extension[1] <= 'Z' ? 'W' : 'w';
  return {{'.', extension[1], extension.back(), w}, extension + w, ".wld"};
}

/// Names the metadata in an .aux.xml file. Returns null if it holds only a viewer's statistics, as
/// most do.
const char* what_auxiliary_states(const std::filesystem::path& path) {
  if (is_symlink(path)) {
    return "metadata";  // The link may lead out of a server's root.
  }
  const std::string xml = storage::File::open_for_reading(path).peek(0, 64 * kib);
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

/// Whether an Erdas overview file belongs to `image`. The name a.aux suits a.png as well as a.tif,
/// but the file names its image inside.
bool is_erdas_sidecar(const storage::Location& auxiliary, const std::filesystem::path& image) {
  if (!is_readable_file(auxiliary.path())) {
    return false;
  }
  const std::string start = auxiliary.open().peek(0, 64 * kib);
  return start.starts_with("EHFA_HEADER_TAG") &&
         start.find(image.filename().native() + '\0') != std::string::npos;
}

std::vector<std::string> sidecar_names(const storage::Location& location) {
  const std::filesystem::path& image = location.path();
  std::vector<std::string> names;
  names.reserve(sidecar_endings.size() + 1);
  for (const char* ending : sidecar_endings) {
    names.push_back(image.filename().native() + ending);
  }
  const auto auxiliary = std::filesystem::path(image).replace_extension(".aux");
  if (is_erdas_sidecar(location.at(auxiliary), image)) {
    names.push_back(auxiliary.filename());
  }
  return names;
}

}  // namespace

bool sidecar_names_classes(const storage::File& file) {
  const std::filesystem::path auxiliary = file.name() + ".aux.xml";
  if (!is_readable_file(auxiliary)) {
    return false;
  }
  const std::string xml = storage::File::open_for_reading(auxiliary).peek(0, 64 * kib);
  return xml.find("<CategoryNames") != std::string::npos ||
         xml.find(R"(tableType="thematic")") != std::string::npos;
}

std::vector<std::string> unread_sidecars(const storage::File& file, const Metadata& metadata) {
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

void remove_sidecars(const storage::Location& output) {
  constexpr int max_links = 40;
  std::filesystem::path image = std::filesystem::absolute(output.path());
  std::error_code is_no_link;
  for (int links = 0; links < max_links && !is_no_link; ++links) {
    const CheckedPath folder(image.parent_path(), output.sandbox());
    if (folder.error()) {
      return;
    }
    for (const std::string& name : sidecar_names(output.at(image))) {
      const std::filesystem::path sidecar = folder.path() / name;
      std::error_code problem;
      const auto status = std::filesystem::symlink_status(sidecar, problem);
      if (exists(status) && !is_directory(status) && !remove(sidecar, problem) && problem) {
        fail(ErrorKind::file, "{}: cannot remove {}, which describes the older file: {}",
             output.name(), name, problem.message());
      }
    }
    image = image.parent_path() / std::filesystem::read_symlink(image, is_no_link);
  }
}

}  // namespace millrace::formats
