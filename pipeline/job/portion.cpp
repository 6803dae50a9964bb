#include "job/portion.hpp"

#include <regex>

#include "job/node.hpp"

namespace millrace::job {

Shard read_shard(const std::string& text) {
  if (const std::size_t slash = text.find('/'); slash != std::string::npos) {
    const std::optional<int> index = parse_count(text.substr(0, slash), {0, most_shards});
    const std::optional<int> count = parse_count(text.substr(slash + 1), {1, most_shards});
    if (index && count && *index < *count) {
      return {*index, *count};
    }
  }
  refuse({"--shard"}, "it must be I/N, with I from 0 to N - 1 and N at most {}, not {}",
         most_shards, in_quotes(text));
}

std::optional<ShardFile> as_shard_file(const std::filesystem::path& path) {
  if (path.parent_path().extension() != ".parts") {
    return std::nullopt;
  }
  static const std::regex name(
      R"((part|resume|counts-\d+)-\d+-of-([1-9]\d{0,4})(\.unfinished\d*)?)");
  const std::string text = path.filename();
  std::smatch match;
  return std::regex_match(text, match, name)
             ? std::optional(ShardFile{match[1], std::stoi(match[2])})
             : std::nullopt;
}

}  // namespace millrace::job
