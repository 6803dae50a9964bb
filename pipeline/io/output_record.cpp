#include "io/output_record.hpp"

#include <glib.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>

#include "core/units.hpp"
#include "io/cache_folder.hpp"
#include "io/file.hpp"

namespace millrace::io {
namespace {

constexpr const char* record_attribute = "user.millrace.record";
constexpr std::size_t most_cached_records = 100'000;
/// Tidying reads the whole folder, so only one record in this many sets it off.
constexpr std::size_t records_per_tidying = 4096;

std::string sha256_of(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> digest(
      g_compute_checksum_for_string(G_CHECKSUM_SHA256, text.data(), std::ssize(text)), g_free);
  return digest.get();
}

std::string time_text(const timespec& time) {
  return fmt::format("{}.{:09}", time.tv_sec, time.tv_nsec);
}

/// The device is left out, since its number may change with a mount or a container.
std::string state_text(const struct stat& status) {
  return fmt::format("{} {} {}", status.st_ino, status.st_size, time_text(status.st_mtim));
}

/// An output, and the place of its record.
class RecordedFile {
 public:
  explicit RecordedFile(const std::filesystem::path& path)
      : path_(path), file_(File::open_for_reading(path)) {}

  /// A record up to its provenance. Storing one changes the file's ctime, so a checksum has to
  /// stand in for that.
  std::string record_start() const {
    struct stat status{};
    if (fstat(file_.descriptor(), &status) != 0) {
      file_.fail_to("read");
    }
    const std::string head = file_.peek(0, std::min<std::int64_t>(status.st_size, mib));
    return fmt::format("millrace record 1\nfile {} {:08x}\nmade ", state_text(status),
                       libdeflate_crc32(0, head.data(), head.size()));
  }

  std::string find() const {
    std::array<char, 256> room{};
    const ssize_t bytes = fgetxattr(file_.descriptor(), record_attribute, room.data(), room.size());
    return bytes >= 0 ? std::string(room.data(), bytes) : cache_.find(cache_key()).value_or("");
  }

  void store(const std::string& record) const {
    if (fsetxattr(file_.descriptor(), record_attribute, record.data(), record.size(), 0) == 0) {
      return;
    }
    cache_.store(cache_key(), record);
    if (std::hash<std::string>()(record) % records_per_tidying == 0) {
      cache_.keep_newest(most_cached_records);
    }
  }

 private:
  std::string cache_key() const {
    std::error_code ignored;
    return std::filesystem::canonical(path_, ignored);
  }

  std::filesystem::path path_;
  File file_;
  CacheFolder cache_{"records-1"};
};

}  // namespace

std::optional<std::string> provenance_of(const std::string& recipe,
                                         const std::vector<std::filesystem::path>& inputs) {
  std::string text = recipe;
  for (const std::filesystem::path& input : inputs) {
    struct stat status{};
    if (stat(input.c_str(), &status) != 0) {
      return std::nullopt;
    }
    text += fmt::format("file {} {}\n", state_text(status), time_text(status.st_ctim));
  }
  return sha256_of(text);
}

bool has_provenance(const std::filesystem::path& output, const std::string& provenance) {
  try {
    const RecordedFile file(output);
    return file.find() == file.record_start() + provenance + '\n';
  } catch (const Error&) {
    return false;
  }
}

void record_provenance(const std::filesystem::path& output, const std::string& provenance) {
  const RecordedFile file(output);
  const std::string start = file.record_start();
  const std::string record = start + provenance + '\n';
  // If another run has claimed this very file, both wrote it at once, and either may have won.
  const std::string earlier = file.find();
  file.store(earlier.starts_with(start) && earlier != record ? start + "disputed\n" : record);
}

}  // namespace millrace::io
