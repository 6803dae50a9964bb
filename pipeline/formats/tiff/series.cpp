#include "formats/tiff/series.hpp"

#include <tiff.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "formats/tiff/ome_series.hpp"
#include "formats/tiff/qptiff.hpp"
#include "formats/tiff/stack_series.hpp"

namespace millrace::formats::tiff {
namespace {

template <typename Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

}  // namespace

Contents read_contents(const Container& tiff, const Pages& pages) {
  const RawDirectory first(tiff, tiff.first_directory);
  const std::string description = first.text(TIFFTAG_IMAGEDESCRIPTION);
  if (is_qptiff(first)) {
    return read_qptiff_contents(tiff, pages);
  }
  return is_ome_xml(description) ? read_ome_contents(tiff.file, pages, description)
                                 : read_stack_contents(tiff, pages, first, description);
}

Series arrange_series(std::vector<Axis> dimensions, const std::vector<std::int64_t>& pages) {
  Series series;
  std::int64_t channel_step = 1;
  if (const auto found = std::ranges::find(dimensions, 'C', &Axis::name);
      found != dimensions.end()) {
    series.channels = found->size;
    for (const Axis& faster : std::span(std::next(found), dimensions.end())) {
      channel_step *= faster.size;
    }
    dimensions.erase(found);
  }
  for (std::int64_t plane = 0; plane < std::ssize(pages) / series.channels; ++plane) {
    for (std::int64_t channel = 0; channel < series.channels; ++channel) {
      const std::int64_t slower = plane / channel_step * series.channels + channel;
      series.pages.push_back(pages[slower * channel_step + plane % channel_step]);
    }
  }
  std::erase_if(dimensions, [](const Axis& axis) { return axis.size == 1; });
  const auto has = [&](char name) { return std::ranges::count(dimensions, name, &Axis::name) > 0; };
  if (std::ssize(dimensions) == std::ranges::count_if(std::string_view("ZT"), has)) {
    series.axes = std::move(dimensions);
  }
  return series;
}

std::optional<std::int64_t> page_count_of(const std::vector<Axis>& dimensions) {
  std::int64_t count = 1;
  for (const Axis& axis : dimensions) {
    if (axis.size < 1 || axis.size > max_pages / count) {
      return std::nullopt;
    }
    count *= axis.size;
  }
  return count;
}

bool are_alike(const Pages& pages, const std::vector<std::int64_t>& indices) {
  return std::ranges::all_of(indices, [&](std::int64_t index) {
    return pages.all()[index].matches(pages.all()[indices.front()]);
  });
}

std::optional<double> parse_positive(std::string_view text) {
  const std::optional<double> number = parse_whole_text<double>(text);
  return number && std::isnormal(*number) && *number > 0 ? number : std::nullopt;
}

std::optional<std::int64_t> parse_count(std::string_view text) {
  const std::optional<std::int64_t> number = parse_whole_text<std::int64_t>(text);
  return number >= 0 ? number : std::nullopt;
}

Properties ome_colour(std::uint8_t red, std::uint8_t green, std::uint8_t blue) {
  const std::uint32_t rgba = std::uint32_t{red} << 24 | green << 16 | blue << 8 | 0xFF;
  return {{"Color", std::to_string(static_cast<std::int32_t>(rgba))}};
}

std::optional<double> length_of_unit(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 14> units{{
      {"km", 1e9},
      {"m", 1e6},
      {"dm", 1e5},
      {"cm", 1e4},
      {"mm", 1e3},
      {"µm", 1},
      {"\u03BCm", 1},
      {"um", 1},
      {"nm", 1e-3},
      {"Å", 1e-4},
      {"\u212B", 1e-4},
      {"pm", 1e-6},
      {"in", 25'400},
      {"ft", 304'800},
  }};
  const auto* found = std::ranges::find(units, unit, [](const auto& each) { return each.first; });
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace millrace::formats::tiff
