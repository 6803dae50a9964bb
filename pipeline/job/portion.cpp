#include "job/portion.hpp"

#include <optional>
#include <string_view>

#include "job/values.hpp"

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

}  // namespace millrace::job
