#include "tests/fuzz/directory_mutator.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <string_view>
#include <vector>

#include "formats/metadata/bytes.hpp"

namespace millrace::fuzz {
namespace {

/// The tags that change how pixels or metadata are read.
constexpr auto telling_tags = std::to_array<std::uint64_t>(
    {254, 255, 256, 257, 258,   259,   262,   266,   270,   273,   274,   277,   278,   279,
     282, 284, 292, 296, 317,   320,   322,   323,   324,   325,   330,   338,   339,   347,
     529, 530, 532, 700, 33550, 33922, 34264, 34665, 34735, 34736, 34853, 42112, 42113, 50844});

/// The size of a directory entry in a classic TIFF.
constexpr std::size_t entry_bytes = 12;

std::vector<std::size_t> entry_offsets(std::string_view file, std::endian order) {
  constexpr int most_directories = 8;
  const auto number = [&](std::uint64_t offset, std::uint64_t bytes) {
    return formats::unpack(formats::part_of(file, offset, bytes), order);
  };
  std::vector<std::size_t> offsets;
  std::uint64_t directory = number(4, 4);
  for (int index = 0; index < most_directories && directory != 0; ++index) {
    const std::uint64_t end = directory + 2 + entry_bytes * number(directory, 2);
    const std::uint64_t limit = std::min<std::uint64_t>(end, file.size());
    for (std::uint64_t at = directory + 2; at + entry_bytes <= limit; at += entry_bytes) {
      offsets.push_back(at);
    }
    directory = number(end, 4);
  }
  return offsets;
}

/// A small number, or one at or beside a power of two.
std::uint64_t awkward_number(std::mt19937& random) {
  return random() % 2 == 0 ? random() % 34 : (std::uint64_t{1} << random() % 33) + random() % 3 - 1;
}

}  // namespace

bool mutate_directory(std::span<char> file, std::uint32_t seed) {
  using namespace std::string_view_literals;
  const std::string_view bytes(file.data(), file.size());
  const bool is_big_endian = bytes.starts_with("MM\0*"sv);
  if (!is_big_endian && !bytes.starts_with("II*\0"sv)) {
    return false;
  }
  const std::endian order = is_big_endian ? std::endian::big : std::endian::little;
  const std::vector<std::size_t> entries = entry_offsets(bytes, order);
  if (entries.empty()) {
    return false;
  }

  std::mt19937 random(seed);
  const std::span entry = file.subspan(entries[random() % entries.size()], entry_bytes);
  const auto put = [&](std::size_t offset, std::size_t count, std::uint64_t value) {
    std::ranges::copy(formats::pack(value, count, order), entry.subspan(offset).begin());
  };
  constexpr std::uint64_t short_type = 3;
  constexpr std::uint64_t long_type = 4;
  constexpr std::uint64_t type_count = 19;
  const std::uint64_t choice = random() % 8;
  if (choice < 2) {
    put(0, 2, telling_tags[random() % telling_tags.size()]);
  } else if (choice == 2) {
    put(2, 2, random() % type_count);
  } else if (choice == 3) {
    put(4, 4, awkward_number(random));
  } else {
    const std::uint64_t value = awkward_number(random);
    const bool is_short = value <= UINT16_MAX;
    put(2, 2, is_short ? short_type : long_type);
    put(4, 4, 1);
    put(8, is_short ? 2 : 4, value);
  }
  return true;
}

}  // namespace millrace::fuzz
