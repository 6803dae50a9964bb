#include "side_files.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/error.hpp"
#include "job/node.hpp"
#include "storage/output_file.hpp"

namespace millrace::cli {
namespace {

struct SideFormat {
  std::string_view flag;
  std::string_view noun;
  std::string_view extension;
  std::string_view signature;
};

const SideFormat& side_format(SideFiles::Kind kind) {
  static constexpr auto formats =
      std::to_array<SideFormat>({{"--report", "report", ".json", "{"},
                                 {"--trace", "trace", ".json", "{"},
                                 {"--html", "page", ".html", "<!doctype html>"}});
  return formats.at(static_cast<std::size_t>(kind));
}

bool might_be_image(const std::filesystem::path& path, const SideFormat& format) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) ||
      std::filesystem::is_empty(path, ignored)) {
    return false;
  }
  std::string signature(format.signature.size(), '\0');
  std::ifstream(path).read(signature.data(), std::ssize(signature));
  return signature != format.signature &&
         std::filesystem::canonical(path).extension() != format.extension;
}

}  // namespace

void SideFiles::add(Kind kind, const std::optional<std::filesystem::path>& path) {
  if (!path) {
    return;
  }
  protect(*path, side_format(kind).noun);
  const std::string file_id = identities_.file_id(*path);
  const bool is_taken = std::ranges::any_of(
      files_, [&](const auto& other) { return other.second.file_id == file_id; });
  files_[kind] = {*path, file_id, is_taken};
  try {
    job::check_local_output(*path, side_format(kind).flag);
  } catch (const Error& error) {
    files_[kind].is_rejected = true;
    first_error_ = error.what();
  }
}

void SideFiles::protect(const std::filesystem::path& file, std::string_view role) {
  for (auto& [kind, side] : files_) {
    const std::string id = identities_.file_id(file);
    const bool is_inside = std::ranges::count(identities_.stores_around(side.path), id) > 0;
    if (side.file_id != id && !is_inside) {
      continue;
    }
    side.is_rejected = true;
    if (first_error_.empty()) {
      first_error_ = fmt::format("{}: {} {} the {} {}; choose another path", side_format(kind).flag,
                                 job::in_quotes(side.path.string()),
                                 is_inside ? "lies inside" : "is the same file as", role,
                                 job::in_quotes(file.string()));
    }
  }
}

void SideFiles::check(const job::Batch& batch) {
  for (const std::filesystem::path& list : batch.list_files()) {
    protect(list, "list");
  }
  for (std::size_t index = 0; index < batch.size() && !files_.empty(); ++index) {
    const job::Job job = batch.job(index);
    for (const job::Input& input : job.inputs) {
      protect(input.path, "input");
    }
    for (const job::Stage& stage : job.stages) {
      std::ranges::for_each(stage.files, [this](const auto& file) { protect(file, "input"); });
    }
    for (const job::Batch::Written& output : batch.files_written(index)) {
      protect(output.path, "output");
    }
  }
  knows_job_files_ = true;
  if (!first_error_.empty()) {
    throw Error(ErrorKind::job, first_error_);
  }
  for (auto& [kind, side] : files_) {
    side.is_rejected = true;  // Stays set if the next line throws.
    storage::refuse_read_only(side.path, side.path.string());
    side.is_rejected = false;
  }
}

bool SideFiles::may_write(Kind kind) const {
  const auto found = files_.find(kind);
  return found != files_.end() && !found->second.is_rejected &&
         (knows_job_files_ || !might_be_image(found->second.path, side_format(kind)));
}

void SideFiles::write(Kind kind, const std::function<void(std::ostream&)>& fill) const {
  const std::filesystem::path& path = files_.at(kind).path;
  storage::refuse_read_only(path, path.string());
  // If the folder cannot be made, opening the file says why.
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  // Written in place, so that it may be a pipe or /dev/stdout, and keeps its permissions.
  std::ofstream stream(path);
  fill(stream);
  stream.close();
  if (!stream) {
    fail(ErrorKind::file, "{}: cannot write the {}: {}", path.string(), side_format(kind).noun,
         std::generic_category().message(errno));
  }
}

}  // namespace millrace::cli
