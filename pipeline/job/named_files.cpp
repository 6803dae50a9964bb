#include "job/named_files.hpp"

#include <fstream>
#include <system_error>

#include "core/units.hpp"
#include "job/values.hpp"

namespace millrace::job {

graph::File read_named_file(const Node& path, const Request& request) {
  constexpr std::int64_t max_file_bytes = 16 * mib;
  if (!path.is_scalar() || path.text.empty() || path.text.find('\0') != std::string::npos) {
    refuse_value(path, "the path of a file");
  }
  const auto fence = request.fence_for(path);
  const std::filesystem::path file =
      (path.place.line > 0 && !fence ? request.folder : "") / path.text;
  if (fence) {
    fence->check(file, path.place.text());
  }
  const CheckedPath checked(file, fence.get());
  std::error_code error = checked.error();
  const std::uintmax_t size = error ? 0 : std::filesystem::file_size(checked.path(), error);
  if (!error && size > max_file_bytes) {
    refuse(path.place, "{}: {} is larger than the limit of {}", path.key, in_quotes(file.string()),
           format_bytes(max_file_bytes));
  }
  std::string bytes(error ? 0 : size, 0);
  if (error ||
      !std::ifstream(checked.path(), std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    refuse(path.place, "{}: cannot read {}: {}", path.key, in_quotes(file.string()),
           error ? error.message() : std::generic_category().message(errno));
  }
  return {file.string(), Blob(bytes)};
}

}  // namespace millrace::job
