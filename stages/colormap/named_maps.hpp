#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace::stages {

constexpr int named_map_colours = 256;

std::vector<std::string> map_names();

/// The colours of the map with one of those names, each as the number 0xRRGGBB.
std::vector<double> named_map(std::string_view name);

}  // namespace millrace::stages
