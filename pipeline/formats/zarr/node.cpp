#include "formats/zarr/node.hpp"

#include <glib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "core/text.hpp"
#include "core/units.hpp"

namespace millrace::formats::zarr {
namespace {

/// Python writes NaN and the infinities as bare words, which are not JSON. This puts them in
/// quotes.
std::string with_special_numbers_quoted(std::string_view text) {
  constexpr auto words = std::to_array<std::string_view>({"NaN", "Infinity", "-Infinity"});
  std::string result;
  bool is_in_string = false;
  while (!text.empty()) {
    const auto* word = std::ranges::find_if(
        words, [&](std::string_view each) { return !is_in_string && text.starts_with(each); });
    std::size_t length = text[0] == '\\' ? std::min<std::size_t>(2, text.size()) : 1;
    if (word != words.end()) {
      result += fmt::format(R"("{}")", *word);
      length = word->size();
    } else {
      result += text.substr(0, length);
    }
    is_in_string = is_in_string != (text[0] == '"');
    text.remove_prefix(length);
  }
  return result;
}

Json parse_document(const storage::File& file) {
  constexpr std::int64_t most_bytes = 64 * mib;
  // Copying and comparing JSON are recursive.
  constexpr int deepest = 64;
  if (file.size_bytes() > most_bytes) {
    file.fail("the metadata is larger than the limit of {}", format_bytes(most_bytes));
  }
  const auto check_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > deepest) {
      file.fail("the metadata is nested past the limit of {} levels", deepest);
    }
    return true;
  };
  const std::string text = with_special_numbers_quoted(file.peek(0, file.size_bytes()));
  Json document = Json::parse(text, check_depth, false);
  if (!document.is_object()) {
    file.fail("it is damaged: it is no JSON object");
  }
  return document;
}

bool stays_inside(const std::string& path, const storage::Location& folder) {
  // A web server would decode an escaped dot or slash.
  const bool has_escapes =
      is_url(folder.path().native()) && path.find_first_of("%?#\\") < path.size();
  const std::filesystem::path components(path);
  return !path.empty() && components.is_relative() && path.find('\0') == std::string::npos &&
         !has_escapes && std::count(components.begin(), components.end(), "..") == 0;
}

}  // namespace

std::optional<Node> Node::find(const storage::Location& folder) {
  const auto open = [&](const char* name) { return folder.inside(name).open_if_present(); };
  if (const std::optional<storage::File> file = open("zarr.json")) {
    Node node{folder, file->name(), 3, false, parse_document(*file)};
    if (member(node.document, "zarr_format") != 3) {
      node.fail("its zarr_format is not 3");
    }
    node.is_array = member(node.document, "node_type") == "array";
    node.attributes = member(node.document, "attributes");
    return node;
  }
  for (const bool is_array : {false, true}) {
    if (const std::optional<storage::File> file = open(is_array ? ".zarray" : ".zgroup")) {
      const std::optional<storage::File> attributes = open(".zattrs");
      return Node{folder,
                  (attributes && !is_array ? attributes : file)->name(),
                  2,
                  is_array,
                  parse_document(*file),
                  attributes ? parse_document(*attributes) : Json()};
    }
  }
  return std::nullopt;
}

Node Node::child(const std::string& path) const {
  if (!stays_inside(path, folder)) {
    fail("the path {} leaves the store", json_string(path));
  }
  std::optional<Node> node = find(folder.inside(path));
  if (!node) {
    fail(R"(the store has no array or group "{}")", path);
  }
  return *std::move(node);
}

std::string to_base64(std::string_view bytes) {
  const std::unique_ptr<char, void (*)(void*)> text(
      g_base64_encode(reinterpret_cast<const guchar*>(bytes.data()), bytes.size()), g_free);
  return text.get();
}

std::string from_base64(std::string text) {
  gint state = 0;
  guint saved = 0;
  text.resize(g_base64_decode_step(text.data(), text.size(), reinterpret_cast<guchar*>(text.data()),
                                   &state, &saved));
  return text;
}

const Json& member(const Json& object, const char* key) {
  static const Json null;
  return object.contains(key) ? object[key] : null;
}

}  // namespace millrace::formats::zarr
