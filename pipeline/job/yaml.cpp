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
#include <utility>
#include <vector>

#include "job/node.hpp"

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

/// Refuses a formula that YAML has split: in flow style a comma ends a value, so `[min(v, 9)]` is
/// "min(v" and "9)".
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

/// The entries that a `<<` key merges into its map. Earlier entries take precedence.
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

/// Turns alternating keys and values into a map's entries, and applies any `<<` merge.
std::vector<Node> map_entries(std::vector<Node> items) {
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
    expansion_.add(found->second, place);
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
      closed.node.children = map_entries(std::move(closed.node.children));
    }
    add(std::move(closed.node), closed.anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      expansion_.add(node, node.place);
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
  std::map<YAML::anchor_t, Node> anchors_;  ///< An anchor is added when its value ends.
  ExpansionLimit expansion_;
};

/// Ends each line with LF, empties blank ones and trims the end. yaml-cpp does not end a line at a
/// lone CR, takes a tab on a blank line for indentation, and misses an unclosed quote if white
/// space ends the text.
std::string normalise_lines(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return std::string(text);  // UTF-16, which yaml-cpp decodes. Its bytes are not characters.
  }
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  std::string normalised;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    normalised += line.find_first_not_of(" \t") == std::string_view::npos ? "" : line;
    if (!text.empty()) {
      normalised += '\n';
      text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    }
  }
  return normalised;
}

/// JSON escapes a character beyond U+FFFF as a surrogate pair, which yaml-cpp rejects.
std::string decode_surrogate_pairs(const std::string& text) {
  if (text.find("\\u") == std::string::npos || !nlohmann::json::accept(text)) {
    return text;
  }
  static const std::regex escape(R"((\\ud[89ab]..\\u....)|\\.)", std::regex::icase);
  std::string decoded;
  auto rest = text.begin();
  for (std::smatch found; std::regex_search(rest, text.end(), found, escape);
       rest = found[0].second) {
    decoded += found.prefix();
    decoded += found[1].matched ? nlohmann::json::parse('"' + found.str() + '"').get<std::string>()
                                : found.str();
  }
  return decoded.append(rest, text.end());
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

constexpr Place set_flag{"--set"};

/// A use of a variable, as $name or ${name}.
struct Reference {
  std::string_view name;   ///< Empty if the text starts with no variable.
  std::size_t length = 0;  ///< Includes the dollar and any braces.
};

Reference leading_reference(std::string_view text, const Place& place) {
  if (text.starts_with("${")) {
    const std::size_t length = name_length(text.substr(2));
    if (length == 0 || !text.substr(2 + length).starts_with('}')) {
      refuse(place, "{} is no variable; write ${{name}}, or $$ for a dollar", in_quotes(text));
    }
    return {text.substr(2, length), length + 3};
  }
  if (text.starts_with('$')) {
    const std::size_t length = name_length(text.substr(1));
    return {text.substr(1, length), length + 1};
  }
  return {};
}

/// The value of a `--set` is literal text, unless it is written as a list or a map. Braces alone do
/// not make a map, since a path template has them too.
Node parse_override(const std::string& text) {
  const bool is_list = text.starts_with('[') && text.ends_with(']');
  const bool is_map =
      text.starts_with('{') && text.ends_with('}') && text.find(": ") != std::string::npos;
  return is_list || is_map ? parse_yaml(text, set_flag) : Node::scalar(set_flag, "", text);
}

void mark_substituted(Node& node) {
  node.substituted = parse_number(node.text) ? Node::Substituted::numbers : Node::Substituted::text;
  std::ranges::for_each(node.children, mark_substituted);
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
  std::istringstream stream(decode_surrogate_pairs(normalise_lines(text)));
  try {
    YAML::Parser parser(stream);
    TreeBuilder document(start);
    parser.HandleNextDocument(document);
    // A last line of "---" starts a second document, which is harmless if it is empty.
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

void ExpansionLimit::add(const Node& node, const Place& where) {
  add(sizeof(Node) + node.key.size() + node.text.size(), where);
  for (const Node& child : node.children) {
    add(child, where);
  }
}

void ExpansionLimit::add(std::size_t bytes, const Place& where) {
  constexpr std::int64_t limit_bytes = 32 * mib;
  bytes_ += static_cast<std::int64_t>(bytes);
  if (bytes_ > limit_bytes) {
    refuse(where, "aliases and variables make the job grow past the limit of {}; repeat less",
           format_bytes(limit_bytes));
  }
}

Variables::Variables(const Node& declared, const Request::Settings& overrides) {
  for (const auto& [name, text] : overrides) {
    variables_[name].value = parse_override(text);
    mark_substituted(variables_[name].value);
  }
  for (Node entry : declared.children) {
    const std::string name = read_name(Node::scalar(entry.place, "a variable", entry.key));
    if (!variables_.contains(name)) {
      substitute(entry);
      variables_[name].value = std::move(entry);
    }
    variables_[name].known = true;
  }
}

void Variables::substitute(Node& node) {
  for (Node& child : node.children) {
    substitute(child);
  }
  const Reference whole = leading_reference(node.text, node.place);
  if (whole.name.empty() || whole.length != node.text.size()) {
    interpolate(node);
    return;
  }
  const Node& value = use(whole.name, node.place);
  expansion_.add(value, node.place);
  node.kind = value.kind;
  node.text = value.text;
  node.substituted = value.substituted;
  node.children = value.children;
}

void Variables::check_all_known() const {
  for (const auto& [name, variable] : variables_) {
    if (!variable.known) {
      refuse(set_flag, "the job has no variable {}; {}", in_quotes(name), hint());
    }
  }
}

const Node& Variables::use(std::string_view name, const Place& place) {
  const auto found = variables_.find(name);
  if (found == variables_.end()) {
    refuse(place, "there is no variable {}; {}. Write $$ for a dollar", in_quotes(name), hint());
  }
  if (found->second.value.is_null()) {
    refuse(place, "the variable {0} has no value; give it one with --set {0}=VALUE", name);
  }
  found->second.known = true;
  return found->second.value;
}

void Variables::interpolate(Node& scalar) {
  std::string result;
  std::string_view rest = scalar.text;
  while (!rest.empty()) {
    const Reference reference = leading_reference(rest, scalar.place);
    if (reference.name.empty()) {
      result += rest.front();
      rest.remove_prefix(rest.starts_with("$$") ? 2 : 1);
      continue;
    }
    const Node& value = use(reference.name, scalar.place);
    if (!value.is_scalar()) {
      refuse(scalar.place, "the variable {} is a list or a map, so it cannot be part of {}",
             reference.name, in_quotes(scalar.text));
    }
    expansion_.add(value.text.size(), scalar.place);
    result += value.text;
    scalar.substituted = std::max(scalar.substituted, value.substituted);
    rest.remove_prefix(reference.length);
  }
  scalar.text = std::move(result);
}

std::string Variables::hint() const {
  std::vector<std::string_view> names;
  for (const auto& [name, variable] : variables_) {
    if (variable.known) {
      names.push_back(name);
    }
  }
  return names.empty() ? "declare it under vars" : "vars has " + comma_list(names);
}

}  // namespace millrace::job
