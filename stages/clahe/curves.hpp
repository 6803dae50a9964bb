#pragma once

#include <span>

#include "stages/statistics/finding.hpp"

namespace millrace::stages {

/// The level that each level of one cell's histogram becomes, or NaN for all if it is empty. No bin
/// counts for more than `clip` times the mean, unless that is 0.
void equalising_curve(statistics::Counts histogram, double clip, std::span<float> curve);

}  // namespace millrace::stages
