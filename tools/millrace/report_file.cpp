#include "report_file.hpp"

#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include "core/error.hpp"
#include "job/node.hpp"
#include "job/paths.hpp"

namespace millrace::cli {
namespace {

bool might_be_image(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) {
    return false;
  }
  const int first = std::ifstream(path).get();
  const bool is_json = first == '{' || std::filesystem::canonical(path).extension() == ".json";
  return first != std::ifstream::traits_type::eof() && !is_json;
}

}  // namespace

ReportFile::ReportFile(std::optional<std::filesystem::path> path) : path_(std::move(path)) {}

void ReportFile::keep_off(const std::filesystem::path& file, std::string_view role) {
  if (path_ && job::same_file(*path_, file)) {
    const std::string name = *std::exchange(path_, std::nullopt);
    job::refuse({"--report"}, "{} is the same file as the {} {}; choose another path",
                job::in_quotes(name), role, job::in_quotes(file.string()));
  }
}

void ReportFile::keep_off(const job::Job& job) {
  for (const job::Input& input : job.inputs) {
    keep_off(input.path, "input");
  }
  for (const job::Output& output : job.outputs) {
    keep_off(output.path, "output");
  }
  knows_job_files_ = true;
}

void ReportFile::write(const Report& report) const {
  if (!path_ || (!knows_job_files_ && might_be_image(*path_))) {
    return;
  }
  // If the folder cannot be made, opening the file says why.
  std::error_code ignored;
  std::filesystem::create_directories(path_->parent_path(), ignored);
  // Written in place, so that it may be a pipe or /dev/stdout.
  std::ofstream stream(*path_);
  stream << report.json();
  stream.close();
  if (!stream) {
    fail(ErrorKind::file, "{}: cannot write the report: {}", path_->string(),
         std::generic_category().message(errno));
  }
}

}  // namespace millrace::cli
