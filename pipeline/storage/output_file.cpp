#include "storage/output_file.hpp"

#include <fcntl.h>

#include <system_error>
#include <utility>

#include "core/units.hpp"
#include "storage/output_record.hpp"

namespace millrace::storage {

OutputFile::Target OutputFile::find_target(const std::filesystem::path& path,
                                           const PathSandbox* sandbox) {
  namespace fs = std::filesystem;
  constexpr int most_links = 40;
  try {
    const fs::file_status status = fs::status(path);
    if (fs::exists(status) && !fs::is_regular_file(status)) {
      fail(ErrorKind::file, "{}: is {}; give the path of a file to write", path.string(),
           fs::is_directory(status) ? "a folder" : "a device or a pipe");
    }
    fs::path target = fs::absolute(path);
    for (int links = 0; links < most_links && fs::is_symlink(target); ++links) {
      target = target.parent_path() / fs::read_symlink(target);
    }
    CheckedPath folder = CheckedPath::create_folder(target.parent_path(), sandbox);
    if (folder.error()) {
      throw fs::filesystem_error("", folder.error());
    }
    if (sandbox != nullptr && !sandbox->allows(fs::canonical(folder.path()) / target.filename())) {
      fail(ErrorKind::file, "{}: it is among the server's own files", path.string());
    }
    refuse_read_only(target, path.string());
    return {std::move(folder), target.filename()};
  } catch (const fs::filesystem_error& error) {
    fail(ErrorKind::file, "{}: cannot create: {}", path.string(), error.code().message());
  }
}

OutputFile::OutputFile(const std::filesystem::path& path, bool sync, const PathSandbox* sandbox)
    : target_(find_target(path, sandbox)),
      older_access_(FileAccess::of(target_.path())),
      temporary_(folder(), path.string(), TemporaryFile::Naming::none,
                 older_access_ ? TemporaryFile::private_mode : TemporaryFile::usual_mode),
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
    record(file(), target_.path(), made);
  }
  // The older file may have been protected during the run. A link in its place is not followed.
  if (std::error_code missing; is_regular_file(symlink_status(target_.path(), missing))) {
    refuse_read_only(target_.path(), file().name());
    older_access_ = FileAccess::of(target_.path());
  }
  if (older_access_) {
    older_access_->apply_to(file());
  }
  temporary_.rename(target_.path());
}

}  // namespace millrace::storage
