#include "server/settings.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/text.hpp"
#include "formats/driver.hpp"
#include "job/node.hpp"
#include "job/resources.hpp"
#include "memory/machine.hpp"

namespace millrace::server {
namespace {

std::filesystem::path real_folder(const std::filesystem::path& path, std::string_view flag) {
  std::error_code problem;
  std::filesystem::path real = std::filesystem::canonical(path, problem);
  if (problem || !job::is_folder(real)) {
    job::refuse({flag}, "{}: {}", job::in_quotes(path.native()),
                problem ? problem.message() : "it is no folder");
  }
  return real;
}

void make_private_folder(const std::filesystem::path& path) {
  std::error_code problem;
  if (std::filesystem::create_directories(path, problem)) {
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  }
  if (problem) {
    job::refuse({"--state"}, "cannot create {}: {}", job::in_quotes(path.native()),
                problem.message());
  }
}

/// It takes "jxlload", as libvips has it, for "jxl".
std::string loader_name(const std::string& word) {
  std::string name = word.substr(0, word.find("load"));
  const std::vector<std::string>& known = formats::untrusted_loaders();
  job::read_choice(job::Node::scalar({"--allow-loaders"}, "a loader", name),
                   {known.begin(), known.end()});
  return name;
}

}  // namespace

job::Resources Settings::read_resources() const {
  return job::read_resources({.kind = job::Node::Kind::map}, resources);
}

int Settings::threads() const {
  return read_resources().threads.value_or(memory::usable_cores());
}

std::int64_t Settings::max_upload_bytes() const {
  return job::read_bytes(job::Node::scalar({"--max-upload"}, "the limit", max_upload));
}

Settings settle(Settings settings) {
  settings.max_upload_bytes();
  settings.read_resources();
  std::ranges::transform(settings.loaders, settings.loaders.begin(), loader_name);
  settings.root = real_folder(settings.root, "--root");
  if (!settings.presets.empty()) {
    settings.presets = real_folder(settings.presets, "--presets");
  }
  make_private_folder(settings.state);
  settings.state = real_folder(settings.state, "--state");
  return settings;
}

std::string read_token(const std::filesystem::path& file) {
  constexpr std::size_t longest = 4096;
  constexpr job::Place flag{"--token-file"};
  std::string text(longest + 1, 0);
  std::ifstream stream(file, std::ios::binary);
  if (!stream.read(text.data(), std::ssize(text)) && !stream.eof()) {
    job::refuse(flag, "cannot read {}: {}", job::in_quotes(file.native()),
                std::generic_category().message(errno));
  }
  text.resize(stream.gcount());
  const std::string_view token = trimmed(without_byte_order_mark(text));
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (token.empty() || text.size() > longest || !std::ranges::all_of(token, is_visible)) {
    job::refuse(flag, "{} must hold one word of 1 to {} ASCII characters",
                job::in_quotes(file.native()), longest);
  }
  return std::string(token);
}

}  // namespace millrace::server
