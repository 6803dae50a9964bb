#include "io/output_file.hpp"

#include <fcntl.h>

#include <system_error>

#include "core/units.hpp"
#include "io/output_record.hpp"

namespace millrace::io {
namespace {

/// Where the file will be, in a folder that exists.
std::filesystem::path prepare_target(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  try {
    // This also throws for a loop of links, which would keep the loop below from ending.
    const fs::file_status status = fs::status(path);
    if (fs::exists(status) && !fs::is_regular_file(status)) {
      fail(ErrorKind::file, "{}: is {}; give the path of a file to write", path.string(),
           fs::is_directory(status) ? "a folder" : "a device or a pipe");
    }
    fs::path target = fs::absolute(path);
    while (fs::is_symlink(target)) {
      target = target.parent_path() / fs::read_symlink(target);
    }
    fs::create_directories(target.parent_path());
    return target;
  } catch (const fs::filesystem_error& error) {
    fail(ErrorKind::file, "{}: cannot create: {}", path.string(), error.code().message());
  }
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path, bool sync)
    : target_(prepare_target(path)),
      temporary_(target_.parent_path(), path.string()),
      sync_(sync) {}

void OutputFile::note_written(std::int64_t bytes) {
  constexpr std::int64_t batch_bytes = 8 * mib;
  const std::int64_t before = written_bytes_.fetch_add(bytes);
  if (sync_ && (before + bytes) / batch_bytes > before / batch_bytes) {
    // Any failure is reported again by the flush.
    sync_file_range(file().descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
}

void OutputFile::finish() {
  file().settle(sync_);
  finished_ = true;
}

void OutputFile::publish(const std::string& made) {
  ensure(finished_, "a file is finished before it is published");
  if (!made.empty()) {
    record(file(), target_, made);
  }
  temporary_.rename(target_);
}

}  // namespace millrace::io
