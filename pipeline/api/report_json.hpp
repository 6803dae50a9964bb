#pragma once

#include <cstddef>
#include <functional>
#include <ostream>

#include "millrace/report.hpp"

namespace millrace {

/// Writes what Report::json() gives, but with each item as `item_at` makes it, one at a time.
void write_json(const Report& report, const std::function<Report::Item(std::size_t)>& item_at,
                std::ostream& stream);

}  // namespace millrace
