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

struct Entry {
  std::string key;
  std::string value;
};

/// Returns nothing if the file is absent or damaged.
std::optional<Entry> read_entry(const std::filesystem::path& path) {
  try {
    const File file = File::open_for_reading(path);
    const std::string text = file.peek(0, std::min(file.size_bytes(), max_entry_bytes));
    const std::size_t key_start = entry_start("", "").size() - 1;
    const std::size_t key_end = text.find('\0', key_start);
    if (key_end == std::string::npos) {
      return std::nullopt;
    }
    Entry entry{text.substr(key_start, key_end - key_start), text.substr(key_end + 1)};
    return text.starts_with(entry_start(entry.key, entry.value)) ? std::optional(std::move(entry))
                                                                 : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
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
  std::optional<Entry> entry = folder_.empty() ? std::nullopt : read_entry(file_of(key));
  return entry && entry->key == key ? std::optional(std::move(entry->value)) : std::nullopt;
}

std::vector<std::string> CacheFolder::keys() const {
  std::vector<std::string> keys;
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder_, error), end; !error && file != end;
       file.increment(error)) {
    if (std::optional<Entry> entry = read_entry(file->path())) {
      keys.push_back(std::move(entry->key));
    }
  }
  std::ranges::sort(keys);
  return keys;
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
