#pragma once

#include <cstddef>
#include <span>

namespace millrace::memory {

/// Asks for memory that has yet to be written to come in huge pages, which are far quicker to get
/// and to give back. The system may decline.
void prefer_huge_pages(std::span<std::byte> bytes);

}  // namespace millrace::memory
