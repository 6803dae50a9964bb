#include "job/node.hpp"

#include <algorithm>

#include "core/units.hpp"

namespace millrace::job {

std::string Place::text() const {
  return line == 0 ? std::string(label) : fmt::format("{}:{}", label, line);
}

Node Node::scalar(Place place, std::string key, std::string text) {
  return {.kind = Kind::scalar, .place = place, .key = std::move(key), .text = std::move(text)};
}

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return found == children.end() ? nullptr : &*found;
}

void Node::set(Node entry) {
  std::erase_if(children, [&](const Node& child) { return child.key == entry.key; });
  children.push_back(std::move(entry));
}

Node Node::renamed(std::string name) const {
  Node copy = *this;
  copy.key = std::move(name);
  return copy;
}

void GrowthLimit::add(const Node& node, const Place& where) {
  add(sizeof(Node) + node.key.size() + node.text.size(), where);
  for (const Node& child : node.children) {
    add(child, where);
  }
}

void GrowthLimit::add(std::size_t bytes, const Place& where) {
  constexpr std::int64_t limit_bytes = 32 * mib;
  bytes_ += static_cast<std::int64_t>(bytes);
  if (bytes_ > limit_bytes) {
    refuse(where, "aliases and variables make the job grow past the limit of {}; repeat less",
           format_bytes(limit_bytes));
  }
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string shown;
  for (const char letter : text.substr(0, longest)) {
    const auto code = static_cast<unsigned char>(letter);
    const bool is_control = code < ' ' || code == 0x7f;
    shown += is_control ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  for (std::size_t at = 0; (at = shown.find(no_break_space, at)) != std::string::npos;) {
    shown.replace(at, no_break_space.size(), "\\u00a0");
  }
  return fmt::format("\"{}{}\"", shown, text.size() > longest ? "..." : "");
}

}  // namespace millrace::job
