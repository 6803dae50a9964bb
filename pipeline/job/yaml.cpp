// The tree is built from the parser's events, because yaml-cpp's own tree hides repeated keys and
// trailing text, ignores merges, and lets aliases form cycles.
#include "job/yaml.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>
#include <sstream>

namespace millrace::job {
namespace {

constexpr std::size_t max_depth = 32;

Place place_of(const YAML::Mark& mark, const Place& start) {
  return {start.label, start.line == 0 ? 0 : start.line + std::max(mark.line, 0)};
}

std::size_t depth_of(const Node& node) {
  std::size_t deepest = 0;
  for (const Node& child : node.children) {
    deepest = std::max(deepest, depth_of(child));
  }
  return node.is_list() || node.is_map() ? deepest + 1 : 0;
}

/// Between brackets or braces a comma ends a value, so `[min(v, 9)]` is "min(v" and "9)".
void refuse_split_formula(const std::vector<Node>& items) {
  const Node* opened = nullptr;
  for (const Node& written : items) {
    // In `[expr: min(v, 9)]` the first half is the value of a map of one entry.
    const Node& item =
        written.is_map() && written.children.size() == 1 ? written.children.front() : written;
    const auto balance = std::ranges::count(item.text, '(') - std::ranges::count(item.text, ')');
    if (item.quoted || balance == 0) {
      continue;
    }
    if (balance < 0 && opened != nullptr) {
      refuse(opened->place, "YAML ends {} at the comma after it; put the whole formula in quotes",
             in_quotes(opened->text));
    }
    if (balance > 0 && opened == nullptr) {
      opened = &item;
    }
  }
}

/// The entries that the value of a `<<` key offers, the strongest first.
std::vector<Node> merged_entries(const Node& value) {
  std::vector<Node> entries;
  for (const Node& source : value.is_list() ? value.children : std::vector{value}) {
    if (!source.is_map()) {
      refuse(value.place, "<< must be followed by a map or a list of maps, as in <<: *defaults");
    }
    entries.insert(entries.end(), source.children.begin(), source.children.end());
  }
  return entries;
}

/// Turns keys and values, one after the other, into a map's entries.
std::vector<Node> pair_up(std::vector<Node> items) {
  std::vector<Node> entries;
  std::vector<Node> merged;
  std::set<std::string> keys;
  for (std::size_t index = 0; index + 1 < items.size(); index += 2) {
    const Node& key = items[index];
    Node& value = items[index + 1];
    if (!key.is_scalar()) {
      refuse(key.place, "a key must be a word; put a value that starts with {{ or [ in quotes");
    }
    if (!keys.insert(key.text).second) {
      refuse(key.place, "the key {} is repeated; keep one", in_quotes(key.text));
    }
    value.key = key.text;
    value.place = key.place;
    if (key.text == "<<" && !key.quoted) {
      merged = merged_entries(value);
    } else {
      entries.push_back(std::move(value));
    }
  }
  for (Node& entry : merged) {
    if (keys.insert(entry.key).second) {
      entries.push_back(std::move(entry));
    }
  }
  return entries;
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const Place& start) : start_(start), document_(start) {
    root_.place = start;
  }

  Node take_root() { return std::move(root_); }
  const Place& document_place() const { return document_; }

  void OnDocumentStart(const YAML::Mark& mark) override { document_ = place_of(mark, start_); }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({.place = place_of(mark, start_)}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Place place = place_of(mark, start_);
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      refuse(place, "this alias is inside the value that it names, which would never end");
    }
    check_depth(depth_of(found->second), place);
    growth_.add(found->second, place);
    Node copy = found->second;
    copy.place = place;
    add(std::move(copy), YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node node = Node::scalar(place_of(mark, start_), "", value);
    check_tag(tag, node.place);
    node.quoted = tag != "?";
    add(std::move(node), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open({{.kind = Node::Kind::list, .place = place_of(mark, start_)}, anchor, style}, tag);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open({{.kind = Node::Kind::map, .place = place_of(mark, start_)}, anchor, style}, tag);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Node node;
    YAML::anchor_t anchor;
    YAML::EmitterStyle::value style;
  };

  static void check_tag(const std::string& tag, const Place& place) {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      refuse(place, "the YAML tag {} means nothing here; put a value that starts with ! in quotes",
             in_quotes(tag));
    }
  }

  void check_depth(std::size_t added_levels, const Place& place) const {
    if (open_.size() + added_levels > max_depth) {
      refuse(place, "lists and maps are nested past the limit of {} levels", max_depth);
    }
  }

  void open(Collection collection, const std::string& tag) {
    check_tag(tag, collection.node.place);
    check_depth(1, collection.node.place);
    open_.push_back(std::move(collection));
  }

  void close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    if (closed.style == YAML::EmitterStyle::Flow) {
      refuse_split_formula(closed.node.children);
    }
    if (closed.node.is_map()) {
      closed.node.children = pair_up(std::move(closed.node.children));
    }
    add(std::move(closed.node), closed.anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      growth_.add(node, node.place);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      root_ = std::move(node);
    } else {
      open_.back().node.children.push_back(std::move(node));
    }
  }

  Place start_;
  Place document_;
  Node root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Node> anchors_;  ///< Only those whose value has ended.
  GrowthLimit growth_;
};

/// Ends each line with LF, empties blank ones and trims the end. yaml-cpp does not end a line at a
/// lone CR, takes a tab on a blank line for indentation, and misses an unclosed quote if white
/// space ends the text.
std::string with_plain_lines(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return std::string(text);  // UTF-16, which yaml-cpp decodes. Its bytes are not characters.
  }
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  std::string plain;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    plain += line.find_first_not_of(" \t") == std::string_view::npos ? "" : line;
    if (!text.empty()) {
      plain += '\n';
      text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    }
  }
  return plain;
}

/// JSON escapes a character beyond U+FFFF as two halves, which yaml-cpp refuses.
std::string with_whole_escapes(const std::string& text) {
  if (text.find("\\u") == std::string::npos || !nlohmann::json::accept(text)) {
    return text;
  }
  static const std::regex escape(R"((\\ud[89ab]..\\u....)|\\.)", std::regex::icase);
  std::string whole;
  auto rest = text.begin();
  for (std::smatch found; std::regex_search(rest, text.end(), found, escape);
       rest = found[0].second) {
    whole += found.prefix();
    whole += found[1].matched ? nlohmann::json::parse('"' + found.str() + '"').get<std::string>()
                              : found.str();
  }
  return whole.append(rest, text.end());
}

std::string explain_syntax(const std::string& problem, std::string_view text) {
  namespace message = YAML::ErrorMsg;
  if (problem == message::EOF_IN_SCALAR) {
    return "a quote is never closed";
  }
  if (problem == message::TAB_IN_INDENTATION) {
    return "a line is indented with a tab; use spaces";
  }
  if (problem.starts_with(message::INVALID_ESCAPE) || problem == message::INVALID_HEX) {
    return "a backslash between double quotes starts an escape; use single quotes";
  }
  if (problem == message::END_OF_MAP_FLOW || problem == message::END_OF_SEQ_FLOW ||
      problem == message::FLOW_END) {
    return "brackets do not match; between [ ] or { }, put a value that holds brackets in "
           "quotes, as in \"v[0]\", \"${name}\" and \"{stem}.tif\"";
  }
  if (text.find(no_break_space) != std::string_view::npos) {
    return problem + "; the text holds a no-break space, which is no space to YAML";
  }
  return problem + "; indent with spaces, line keys up, and put a value that starts with a " +
         "symbol or holds \": \" in quotes";
}

}  // namespace

void check_length(std::string_view text, std::string_view label) {
  if (std::ssize(text) > max_text_bytes) {
    refuse({label}, "a job may be at most {}; if this is an image, give it with -i",
           format_bytes(max_text_bytes));
  }
}

Node parse_yaml(std::string_view text, const Place& start) {
  check_length(text, start.label);
  std::istringstream stream(with_whole_escapes(with_plain_lines(text)));
  try {
    YAML::Parser parser(stream);
    TreeBuilder document(start);
    parser.HandleNextDocument(document);
    // A last line of "---" starts a document too, but an empty one loses nothing.
    TreeBuilder rest(start);
    if (parser.HandleNextDocument(rest) && (!rest.take_root().is_null() || parser)) {
      refuse(rest.document_place(),
             "text follows the end of the job; a job is one YAML document, with its keys lined up");
    }
    return document.take_root();
  } catch (const YAML::Exception& error) {
    refuse(place_of(error.mark, start), "this is not valid YAML: {}",
           explain_syntax(error.msg, text));
  }
}

}  // namespace millrace::job
