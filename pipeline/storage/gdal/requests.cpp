#include "storage/gdal/requests.hpp"

#include <array>
#include <chrono>
#include <future>
#include <regex>
#include <thread>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/url.hpp"
#include "storage/gdal/library.hpp"

namespace millrace::storage::gdal {
namespace {

/// Calls `attempt` until it returns no reason to try again, and throws after the last try.
template <typename Attempt>
void with_retries(const std::string& url, const Attempt& attempt) {
  constexpr int most_tries = 6;
  require(shown_path(url) + ": a URL");
  const NetworkDefaults defaults;
  // The retries below also cover dropped connections and short replies, which GDAL's own do not.
  const ThreadOption no_retries("GDAL_HTTP_MAX_RETRY", "0");
  const ThreadOption no_listing("GDAL_DISABLE_READDIR_ON_OPEN", "YES");
  for (int tries = 1;; ++tries) {
    api().VSIErrorReset();
    const std::optional<std::string> problem = attempt(virtual_path_of(url));
    if (!problem) {
      return;
    }
    if (tries == most_tries) {
      fail(ErrorKind::file, "{}: cannot read it in {} tries: {}", shown_path(url), tries, *problem);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50 << tries));
  }
}

/// Whether GDAL's message is about the connection or a busy server, rather than about the file.
bool is_transient(const std::string& problem) {
  static const std::regex signs(
      R"(CURL error|response code: (0|408|429|5\d\d)|SlowDown|reduce your request rate|try again)");
  return std::regex_search(problem, signs);
}

std::string version_in(const std::vector<std::string>& headers) {
  for (const char* name : {"etag=", "last-modified="}) {
    for (const std::string& header : headers) {
      if (lower_case(header).starts_with(name)) {
        return header.substr(header.find('=') + 1);
      }
    }
  }
  return "";
}

/// Returns nothing, and sets `refusal`, if the server says that the file is missing or forbidden.
std::optional<RemoteStatus> find_status(const std::string& url, std::string& refusal) {
  std::optional<RemoteStatus> status;
  with_retries(url, [&](const std::string& path) -> std::optional<std::string> {
    const ErrorTrap quiet;
    api().VSICurlPartialClearCache(path.c_str());
    char** headers = api().VSIGetFileMetadata(path.c_str(), "HEADERS", nullptr);
    const std::string version = version_in(strings_of(headers));
    api().CSLDestroy(headers);
    refusal = shown_message(api().VSIGetLastErrorMsg());
    // The request for the headers has left the size in GDAL's cache.
    VSIStatBufL found{};
    if (refusal.empty() && api().VSIStatExL(path.c_str(), &found, VSI_STAT_SIZE_FLAG) == 0 &&
        !VSI_ISDIR(found.st_mode)) {
      status = {found.st_size,
                version.empty() && found.st_mtime != 0 ? std::to_string(found.st_mtime) : version};
    }
    return is_transient(refusal) ? std::optional(refusal) : std::nullopt;
  });
  return status;
}

}  // namespace

RemoteStatus remote_status(const std::string& url) {
  std::string refusal;
  if (std::optional<RemoteStatus> status = find_status(url, refusal)) {
    return *std::move(status);
  }
  fail(ErrorKind::file, "{}: cannot open: {}", shown_path(url),
       refusal.empty() ? "there is no such file" : refusal);
}

std::vector<std::string> existing_urls(const std::vector<std::string>& urls) {
  std::vector<std::future<bool>> answers;
  answers.reserve(urls.size());
  for (const std::string& url : urls) {
    answers.push_back(std::async(std::launch::async, [&url] {
      std::string refusal;
      return find_status(url, refusal).has_value();
    }));
  }
  std::vector<std::string> existing;
  for (std::size_t index = 0; index < urls.size(); ++index) {
    if (answers[index].get()) {
      existing.push_back(urls[index]);
    }
  }
  return existing;
}

void fetch_range(const std::string& url, std::int64_t offset, std::span<std::byte> bytes) {
  // GDAL would round a single range and copy it through its cache, but it requests two adjacent
  // ranges exactly and as one.
  const std::size_t half = bytes.size() / 2;
  const int skipped = half == 0 ? 1 : 0;
  std::array<void*, 2> data{bytes.data(), bytes.data() + half};
  const std::array<vsi_l_offset, 2> offsets{static_cast<vsi_l_offset>(offset), offset + half};
  const std::array sizes{half, bytes.size() - half};
  with_retries(url, [&](const std::string& path) -> std::optional<std::string> {
    const ErrorTrap errors;
    VSILFILE* file = api().VSIFOpenExL(path.c_str(), "rb", TRUE);
    if (file == nullptr) {
      api().VSICurlPartialClearCache(path.c_str());
      return shown_message(api().VSIGetLastErrorMsg());
    }
    const int result = api().VSIFReadMultiRangeL(2 - skipped, &data.at(skipped),
                                                 &offsets.at(skipped), &sizes.at(skipped), file);
    api().VSIFCloseL(file);
    return result == 0 && !errors.has_failed() ? std::nullopt : std::optional(errors.message());
  });
}

}  // namespace millrace::storage::gdal
