#include "stages/custom/kernel_rewriting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

namespace millrace::stages {
namespace {

bool is_word_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

/// The length of the comment, quoted text, word or punctuation that starts `text`.
std::size_t token_length(std::string_view text) {
  if (text.starts_with("//")) {
    return std::min(text.find('\n'), text.size());
  }
  if (text.starts_with("/*")) {
    return std::min(text.find("*/", 2), text.size() - 2) + 2;
  }
  if (text.front() == '"' || text.front() == '\'') {
    std::size_t end = 1;
    while (end < text.size() && text[end] != text.front() && text[end] != '\n') {
      end += text[end] == '\\' ? 2 : 1;
    }
    return std::min(end + 1, text.size());
  }
  if (is_word_letter(text.front())) {
    return std::ranges::find_if_not(text, is_word_letter) - text.begin();
  }
  return text.starts_with("->") || text.starts_with("&&") ? 2 : 1;
}

/// The tokens of OpenCL C without its comments and spaces, and changes to make to them.
class TokenEditor {
 public:
  explicit TokenEditor(std::string_view code) : code_(code) {
    std::vector<std::size_t> open_brackets;
    for (std::string_view rest = code; !rest.empty();) {
      const std::string_view token = rest.substr(0, token_length(rest));
      rest.remove_prefix(token.size());
      if (token.starts_with("//") || token.starts_with("/*") ||
          token.find_first_of(" \t\r\n\\") == 0) {
        continue;
      }
      if (token == "(" || token == "[") {
        open_brackets.push_back(tokens_.size());
      } else if ((token == ")" || token == "]") && !open_brackets.empty()) {
        closing_[open_brackets.back()] = tokens_.size();
        open_brackets.pop_back();
      }
      tokens_.push_back(token);
    }
  }

  std::size_t size() const { return tokens_.size(); }
  /// Returns an empty token beyond either end.
  std::string_view operator[](std::size_t index) const {
    return index < tokens_.size() ? tokens_[index] : std::string_view();
  }
  /// The bracket that closes the one at `index`, or 0 if none does.
  std::size_t closing(std::size_t index) const {
    const auto found = closing_.find(index);
    return found == closing_.end() ? 0 : found->second;
  }

  void replace(std::size_t index, std::string text) { replacements_[index] = std::move(text); }

  std::string text() const {
    std::string result;
    std::size_t copied = 0;
    for (const auto& [index, replacement] : replacements_) {
      const std::size_t start = tokens_[index].data() - code_.data();
      result.append(code_.substr(copied, start - copied)).append(replacement);
      copied = start + tokens_[index].size();
    }
    return result.append(code_.substr(copied));
  }

 private:
  std::string_view code_;
  std::vector<std::string_view> tokens_;
  std::map<std::size_t, std::size_t> closing_;
  std::map<std::size_t, std::string> replacements_;
};

/// The names that are declared as a Pixel, or as a pointer to one.
std::set<std::string_view> pixel_variables(const TokenEditor& tokens) {
  std::set<std::string_view> names;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    if (tokens[index] == "Pixel") {
      std::size_t name = index + 1;
      while (tokens[name] == "*" || tokens[name] == "const" || tokens[name] == "restrict") {
        ++name;
      }
      if (!tokens[name].empty() && is_word_letter(tokens[name].front())) {
        names.insert(tokens[name]);
      }
    }
  }
  return names;
}

/// If tokens `first` to `last` are a table's pointer that is read at an index, wraps that index.
/// `guard` is the first arguments of TABLE_INDEX.
void guard_read(TokenEditor& tokens, std::size_t first, std::size_t last,
                const std::string& guard) {
  const std::size_t start = last + 1;
  const bool is_sum = tokens[start] == "+" && tokens[first - 1] == "(" && tokens[first - 2] == "*";
  // An address may lie just beyond the table, and is no read.
  const bool is_subscript = tokens[start] == "[" && tokens[first - 1] != "&";
  const std::size_t end = tokens.closing(is_sum ? first - 1 : start);
  if ((is_sum || is_subscript) && end != 0) {
    tokens.replace(start, fmt::format("{}TABLE_INDEX({}, (", tokens[start], guard));
    tokens.replace(end, fmt::format(")){}", tokens[end]));
  }
}

/// Returns the tokens, from `first` to the end of its block, that use the variable `name`. Returns
/// none if the variable may be changed or declared again there.
std::vector<std::size_t> uses_of_unchanged(const TokenEditor& tokens, std::string_view name,
                                           std::size_t first) {
  std::vector<std::size_t> uses;
  int depth = 0;
  for (std::size_t index = first; index < tokens.size() && depth >= 0; ++index) {
    depth += int{tokens[index] == "{"} - int{tokens[index] == "}"};
    const std::string_view before = tokens[index - 1];
    if (tokens[index] != name || before == "." || before == "->") {
      continue;
    }
    const std::string_view after = tokens[index + 1];
    const bool is_read =
        after == "[" || (after == "+" && tokens[index + 2] != "+" && tokens[index + 2] != "=");
    if (!is_read || (is_word_letter(before.front()) && before != "return")) {
      return {};
    }
    uses.push_back(index);
  }
  return uses;
}

}  // namespace

std::string with_guarded_tables(const std::string& code, const std::vector<TableSize>& tables) {
  TokenEditor tokens(code);
  const std::set<std::string_view> pixels = pixel_variables(tokens);
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const std::string_view access = tokens[index + 1];
    if (!pixels.contains(tokens[index]) || (access != "." && access != "->")) {
      continue;
    }
    const auto table = std::ranges::find(tables, tokens[index + 2], &TableSize::name);
    if (table == tables.end()) {
      continue;
    }
    const std::string guard = fmt::format("{}{}millrace, {}, {}", tokens[index], access,
                                          table - tables.begin(), table->length);
    guard_read(tokens, index, index + 2, guard);
    // A declaration such as `__constant float* weights = p.weights;`.
    if (tokens[index - 1] == "=" && tokens[index + 3] == ";" &&
        (tokens[index - 3] == "*" || tokens[index - 3] == "const" ||
         tokens[index - 3] == "restrict")) {
      for (const std::size_t use : uses_of_unchanged(tokens, tokens[index - 2], index + 3)) {
        guard_read(tokens, use, use, guard);
      }
    }
  }
  return tokens.text();
}

std::string with_common_argument_types(const std::string& code) {
  static const std::map<std::string_view, int> argument_counts{
      {"atan2", 2}, {"atan2pi", 2}, {"copysign", 2},  {"fdim", 2},      {"fmax", 2},
      {"fmin", 2},  {"fmod", 2},    {"hypot", 2},     {"max", 2},       {"min", 2},
      {"pow", 2},   {"powr", 2},    {"remainder", 2}, {"step", 2},      {"clamp", 3},
      {"fma", 3},   {"mad", 3},     {"mix", 3},       {"smoothstep", 3}};
  TokenEditor tokens(code);
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const auto function = argument_counts.find(tokens[index]);
    if (function != argument_counts.end() && tokens[index + 1] == "(" &&
        tokens[index - 1] != "define") {
      tokens.replace(index, fmt::format("CALL_IN_COMMON_TYPE_{}", function->second));
      tokens.replace(index + 1, fmt::format("({}, ", function->first));
    }
  }
  return tokens.text();
}

}  // namespace millrace::stages
