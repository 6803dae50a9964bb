#include "storage/cache_folder.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include "core/units.hpp"
#include "storage/output_file.hpp"

namespace millrace::storage {
namespace {

constexpr std::int64_t max_entry_bytes = 64 * mib;

/// The path in an environment variable. It is empty unless absolute, as XDG specifies.
std::filesystem::path absolute_variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr && value[0] == '/' ? value : "";
}

std::uint32_t crc_of(std::string_view text) {
  return libdeflate_crc32(0, text.data(), text.size());
}

std::string entry_start(std::string_view key, std::string_view value) {
  const std::string label = std::string(key) + '\0';
  return fmt::format("millrace cache 1\n{:08x}\n{}",
                     libdeflate_crc32(crc_of(label), value.data(), value.size()), label);
}

}  // namespace

CacheFolder::CacheFolder(std::string_view name) {
  if (const std::filesystem::path caches = absolute_variable("XDG_CACHE_HOME"); !caches.empty()) {
    folder_ = caches / "millrace" / name;
  } else if (const std::filesystem::path home = absolute_variable("HOME"); !home.empty()) {
    folder_ = home / ".cache" / "millrace" / name;
  }
}

std::filesystem::path CacheFolder::file_of(std::string_view key) const {
  if (folder_.empty()) {
    fail(ErrorKind::file, "there is no folder for caches; set XDG_CACHE_HOME or HOME");
  }
  return folder_ /
         fmt::format("{:08x}{:08x}", crc_of(key), libdeflate_adler32(1, key.data(), key.size()));
}

std::optional<std::string> CacheFolder::find(std::string_view key) const {
  try {
    const File file = File::open_for_reading(file_of(key));
    const std::string entry = file.peek(0, std::min(file.size_bytes(), max_entry_bytes));
    std::string value = entry.substr(std::min(entry.size(), entry_start(key, "").size()));
    if (entry.starts_with(entry_start(key, value))) {
      return value;
    }
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void CacheFolder::store(std::string_view key, std::string_view value) const {
  const std::string entry = entry_start(key, value).append(value);
  OutputFile output(file_of(key), /*sync=*/false);
  output.file().write(0, std::as_bytes(std::span(entry)));
  output.finish();
  output.publish();
}

void CacheFolder::remove(std::string_view key) const {
  std::error_code error;
  if (find(key) && !std::filesystem::remove(file_of(key), error) && error) {
    fail(ErrorKind::file, "{}: cannot remove: {}", file_of(key).string(), error.message());
  }
}

void CacheFolder::keep_newest(std::size_t count) const {
  namespace fs = std::filesystem;
  try {
    std::vector<std::pair<fs::file_time_type, fs::path>> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      files.emplace_back(entry.last_write_time(), entry.path());
    }
    std::ranges::sort(files, std::greater());
    for (std::size_t index = count; index < files.size(); ++index) {
      fs::remove(files[index].second);
    }
  } catch (const fs::filesystem_error& error) {
    fail(ErrorKind::file, "{}: cannot tidy: {}", folder_.string(), error.code().message());
  }
}

}  // namespace millrace::storage
