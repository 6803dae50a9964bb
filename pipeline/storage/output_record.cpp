#include "storage/output_record.hpp"

#include <fmt/ranges.h>
#include <glib.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <numeric>
#include <utility>

#include "core/units.hpp"
#include "core/url.hpp"
#include "core/zarr_store.hpp"
#include "storage/cache_folder.hpp"
#include "storage/location.hpp"
#include "storage/remote_files.hpp"
#include "storage/temporary.hpp"

namespace millrace::storage {
namespace {

constexpr const char* record_attribute = "user.millrace.record";
constexpr std::size_t max_cached_records = 100'000;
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

/// A file's inode, size and time. The device is left out, since its number may change with a mount
/// or a container.
std::string state_text(const struct stat& status) {
  return fmt::format("{} {} {}", status.st_ino, status.st_size, time_text(status.st_mtim));
}

/// A text that changes whenever the input does. Empty if the input is missing or gives no sign.
std::optional<std::string> input_state(const std::filesystem::path& input,
                                       RemoteFiles& remote_files) {
  if (is_url(input.native())) {
    // No one version vouches for all the files of a store.
    if (may_be_zarr_store(input)) {
      return std::nullopt;
    }
    try {
      const gdal::RemoteStatus status = remote_files.open(input).status;
      return status.version.empty() ? std::nullopt
                                    : std::optional(fmt::format("{} {} {}", input.native(),
                                                                status.size_bytes, status.version));
    } catch (const Error&) {
      return std::nullopt;  // The run reports an input that cannot be opened.
    }
  }
  if (zarr_document_in(input)) {
    return digest_of_store(input);
  }
  struct stat status{};
  if (stat(input.c_str(), &status) != 0) {
    return std::nullopt;
  }
  return fmt::format("{} {}", state_text(status), time_text(status.st_ctim));
}

/// A file's size, its version and three samples of its bytes.
std::string sample_of(const std::filesystem::path& input) {
  constexpr std::int64_t sample_bytes = 64 * kib;
  const File file = Location(input).open();
  struct stat status{};
  if (file.remote() == nullptr && fstat(file.descriptor(), &status) != 0) {
    file.fail_to("read");
  }
  const std::int64_t size_bytes = file.size_bytes();
  std::string sample = fmt::format(
      "file {} {}\n", size_bytes,
      file.remote() != nullptr ? file.remote()->entry.status.version : time_text(status.st_mtim));
  for (const std::int64_t half : {0, 1, 2}) {
    const std::int64_t last = std::max<std::int64_t>(size_bytes - sample_bytes, 0);
    sample += file.peek(half * last / 2, sample_bytes);
  }
  return zarr_document_in(input) ? sample + digest_of_store(input).value_or("") : sample;
}

/// An output and its record, which is in an extended attribute, or else in the user's cache.
class RecordedFile {
 public:
  RecordedFile(const File& file, std::filesystem::path path)
      : path_(std::move(path)), file_(file) {}

  /// The start of a record, which identifies the file's contents. Storing a record changes the
  /// file's ctime, so a checksum stands in for the ctime.
  /// A store adds the state of its files, which are now at `place`. Labels may be added later.
  std::string record_start(const std::filesystem::path& place) const {
    struct stat status{};
    if (fstat(file_.descriptor(), &status) != 0) {
      file_.fail_to("read");
    }
    const std::string head = file_.peek(0, std::min<std::int64_t>(status.st_size, mib));
    return fmt::format("millrace record 1\nfile {} {:08x}{}\nmade ", state_text(status),
                       libdeflate_crc32(0, head.data(), head.size()),
                       zarr_document_in(place)
                           ? ' ' + digest_of_store(place, "labels").value_or("").substr(0, 16)
                           : "");
  }

  std::string find() const {
    std::array<char, 256> room{};
    const ssize_t bytes = fgetxattr(file_.descriptor(), record_attribute, room.data(), room.size());
    return bytes >= 0 ? std::string(room.data(), bytes) : cache_.find(cache_key()).value_or("");
  }

  void store(const std::string& made, const std::filesystem::path& place = {}) const {
    const std::string record = record_start(place) + made + '\n';
    if (fsetxattr(file_.descriptor(), record_attribute, record.data(), record.size(), 0) == 0) {
      return;
    }
    cache_.store(cache_key(), record);
    if (std::hash<std::string>()(record) % records_per_tidying == 0) {
      cache_.keep_newest(max_cached_records);
    }
  }

 private:
  std::string cache_key() const {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(path_, ignored);
  }

  std::filesystem::path path_;
  const File& file_;
  CacheFolder cache_{"records-1"};
};

}  // namespace

std::optional<std::string> provenance_of(const std::string& recipe,
                                         const std::vector<std::filesystem::path>& inputs,
                                         RemoteFiles& remote_files) {
  if (count_urls(inputs) > most_compared_urls) {
    return std::nullopt;
  }
  std::vector<std::optional<std::string>> states(inputs.size());
  for_each_in_flight(
      inputs, [&](std::size_t index) { states[index] = input_state(inputs[index], remote_files); });
  std::string text = recipe;
  for (const std::optional<std::string>& state : states) {
    if (!state) {
      return std::nullopt;
    }
    text += fmt::format("file {}\n", *state);
  }
  return sha256_of(text);
}

std::string portable_digest(const std::string& text,
                            const std::vector<std::filesystem::path>& inputs) {
  std::vector<std::string> samples(inputs.size());
  for_each_in_flight(inputs, [&](std::size_t index) { samples[index] = sample_of(inputs[index]); });
  return sha256_of(std::accumulate(samples.begin(), samples.end(), text));
}

std::optional<std::string> digest_of_store(const std::filesystem::path& store,
                                           const std::string& left_out) {
  constexpr std::size_t most_files = 200'000;
  std::vector<std::string> lines;
  std::error_code problem;
  for (std::filesystem::recursive_directory_iterator entry(
           store, std::filesystem::directory_options::follow_directory_symlink, problem);
       entry != end(entry); entry.increment(problem)) {
    struct stat status{};
    if (is_hidden_name(entry->path().filename()) || entry->path() == store / left_out) {
      entry.disable_recursion_pending();
    } else if (stat(entry->path().c_str(), &status) == 0 && !S_ISDIR(status.st_mode)) {
      lines.push_back(fmt::format("{} {} {}\n", entry->path().lexically_relative(store).native(),
                                  status.st_size, time_text(status.st_mtim)));
    }
    if (lines.size() > most_files) {
      return std::nullopt;
    }
  }
  std::ranges::sort(lines);
  return problem ? std::nullopt : std::optional(sha256_of(fmt::to_string(fmt::join(lines, ""))));
}

std::optional<std::string> recorded_maker(const std::filesystem::path& output) {
  try {
    const File file = Location(output).open();
    if (const RemoteFile* remote = file.remote()) {
      const std::string start = object_record("");
      const std::string& text = remote->entry.status.record;
      return text.starts_with(start) ? std::optional(text.substr(start.size())) : std::nullopt;
    }
    const RecordedFile recorded(file, output);
    const std::string start = recorded.record_start(output);
    const std::string text = recorded.find();
    if (!text.starts_with(start) || !text.ends_with('\n')) {
      return std::nullopt;
    }
    return text.substr(start.size(), text.size() - start.size() - 1);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void record(const File& file, const std::filesystem::path& output, const std::string& made) {
  try {
    RecordedFile(file, output).store(made);
  } catch (const Error&) {
    return;
  }
}

void record_store(const std::filesystem::path& unpublished, const std::filesystem::path& output,
                  const std::string& made) {
  try {
    const File file = Location(unpublished).open();
    RecordedFile(file, output).store(made, unpublished);
  } catch (const Error&) {
    return;
  }
}

std::string object_record(const std::string& made) {
  return "1 " + made;
}

}  // namespace millrace::storage
